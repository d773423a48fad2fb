# Reads the pages of the manual, and runs their examples; see docs/testing.md.
package TestManual;

use strict;
use warnings;

use Exporter qw(import);
use File::Temp;
use Test::More;
use TestCluster qw(run_program slurp);

our @EXPORT_OK = qw(blocks check_examples);

# The fenced blocks of a page, each with its language, text and place. A text block straight
# after another block is also that one's "shown" output.
sub blocks
{
	my ($page) = @_;
	my $text = slurp($page);
	my (@blocks, $last_end);
	while ($text =~ /^( *)```(\w*)\n(.*?)^\1```\n/msg)
	{
		my ($language, $body, $start, $end) = ($2, $3, $-[0], $+[0]);
		my $line = 1 + substr($text, 0, $start) =~ tr/\n//;
		$blocks[-1]{shown} = $body if $language eq 'text' && @blocks && $start == $last_end + 1;
		push @blocks, { language => $language, text => $body, place => "$page:$line" };
		$last_end = $end;
	}
	return @blocks;
}

# A plan's methods and a reason's wording may vary; where rows move may not.
sub essence
{
	my ($output) = @_;
	return $output =~ s/^psql:\S+ | +$//mgr =~ s/\n+\z//r if $output !~ /\(Exchange\)/;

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
		push @lines, $1 if $line =~ /^ *((?:Distribution|Partitions|Nodes|Mapping): .*|Reason)/;
	}
	return join "\n", sort @lines;
}

# Runs each SQL block but the synopses in a psql of its own, and holds it to the output shown.
sub check_examples
{
	my ($cluster, $conninfo, @blocks) = @_;
	for my $block (grep { $_->{language} eq 'sql' && $_->{text} !~ /\A *-- Synopsis\n/ } @blocks)
	{
		my $script = File::Temp->new;
		print {$script} $block->{text};
		close $script;
		my ($status, $output) = run_program($cluster->program('psql'),
			'-Xw', '--set=ON_ERROR_STOP=1', "--file=$script", $conninfo);
		is($status, 0, "$block->{place} runs") or diag $output;
		next if !$block->{shown};
		is(essence($output), essence($block->{shown}), "$block->{place} gives what is shown")
		  or diag $output;
	}
	return;
}

1;
