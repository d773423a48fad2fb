# Runs the statements of the README and the manual's examples, and holds them to the output shown.
use strict;
use warnings;

use Test::More;
use TestCluster qw(run_program slurp);

my $cluster = TestCluster->new;
my @psql = ($cluster->program('psql'), '-X', '-v', 'ON_ERROR_STOP=1', $cluster->conninfo('node1'));

# A plan's methods and a reason's wording may vary; where rows move may not.
sub essence
{
	my ($sql, $output) = @_;
	return $output =~ s/ +$//mgr =~ s/\n+\z//r if $sql !~ /^EXPLAIN/;

	my (@lines, @depths);
	for my $line (split /\n/, $output)
	{
		if ($line =~ /^( *(?:->  )?)(Custom Scan \(Exchange\)|.*Scan.* on (\w+))/)
		{
			my ($depth, $table) = (length $1, $3);
			pop @depths while @depths && $depths[-1] >= $depth;
			push @lines, ($table // 'Exchange') . ' beneath ' . @depths
			  if $line !~ /Bitmap Index Scan/;
			push @depths, $depth if !$table;
		}
		push @lines, $1 if $line =~ /^ *((?:Distribution|Partitions|Nodes): \w+|Reason)/;
	}
	return join "\n", sort @lines;
}

is_deeply([ run_program(@psql, '-q', '-f', 'docs/musicstore.sql') ], [ 0, '' ], 'the store loads');

for my $page ('docs/tutorial.md', 'docs/compute.md', 'docs/keys.md', 'README.md')
{
	my @examples = slurp($page) =~ /^```sql\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?/msg;
	ok(scalar @examples, "$page has examples");
	while (my ($sql, $shown) = splice @examples, 0, 2)
	{
		my $name = "$page: " . $sql =~ s/\n.*//sr;
		my ($status, $output) = run_program(@psql, map { ('-c', $_) } split /(?<=;)\n/, $sql);
		is($status, 0, "$name runs") or diag $output;
		is(essence($sql, $output), essence($sql, $shown), "$name gives what is shown") if $shown;
	}
}
is($cluster->query('node2', 'SELECT * FROM colocate.verify()'), '', 'the cluster is sound');

done_testing();
