// graphile-worker: its migrations, and workers on all nodes, who must get each job just once.
const { Logger, makeWorkerUtils, run } = require("graphile-worker");

const logger = new Logger(() => (level, message) => level === "error" && console.error(message));
const nodes = process.env.PORTS.split(" ").map((port) => ({
  connectionString: `postgres://${process.env.PGHOST}:${port}`,
  schema: "shop",
  logger,
}));

async function main() {
  const utils = await makeWorkerUtils(nodes[1]);
  await utils.migrate();
  for (let n = 0; n < 30; n++) await utils.addJob("note", { n }, n % 3 ? {} : { queueName: "serial" });
  await utils.addJob("note", { n: -1 }, { jobKey: "once" });
  await utils.addJob("note", { n: -2 }, { jobKey: "once" });

  const seen = [];
  const options = { taskList: { note: ({ n }) => void seen.push(n) }, concurrency: 2, pollInterval: 200 };
  const runners = await Promise.all(nodes.map((node) => run({ ...node, ...options, crontab: "" })));
  while ((await utils.withPgClient((client) => client.query("TABLE shop.jobs"))).rowCount > 0) {
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  await Promise.all(runners.map((runner) => runner.stop()));
  console.log(seen.sort((a, b) => a - b).join());
  await utils.release();
}

main();
