// pg-boss: a queue is a partition. Workers on all nodes must get each job just once.
const PgBoss = require("pg-boss");

async function drain(boss, queue, seen) {
  for (let jobs; (jobs = await boss.fetch(queue, { batchSize: 4 })).length > 0; ) {
    seen.push(...jobs.map((job) => job.data.n));
    await boss.complete(queue, jobs.map((job) => job.id));
  }
}

async function main() {
  const bosses = [];
  for (const port of process.env.PORTS.split(" ")) {
    const boss = new PgBoss({ port, schema: "shop", supervise: false, schedule: false });
    bosses.push(await boss.start());
  }
  const [one, two, three] = bosses;

  await one.createQueue("dead");
  await two.createQueue("mail", { name: "mail", retryLimit: 0, deadLetter: "dead" });
  await three.createQueue("short", { name: "short", policy: "short" });
  for (let n = 0; n < 40; n++) await bosses[n % 3].send("mail", { n });

  const seen = [];
  await Promise.all(bosses.map((boss) => drain(boss, "mail", seen)));
  console.log(seen.sort((a, b) => a - b).join());

  await one.send("mail", { n: -1 });
  await three.fail("mail", (await two.fetch("mail"))[0].id, { reason: "bounced" });
  console.log((await one.fetch("dead")).map((job) => job.data));

  for (const boss of bosses) console.log((await boss.send("short", {})) !== null);
  await two.maintain();
  await two.purgeQueue("short");
  await one.deleteQueue("short");
  console.log((await three.getQueues()).map((queue) => queue.name).sort());
  await Promise.all(bosses.map((boss) => boss.stop()));
}

main();
