# What lies between the nodes: a resolver, clocks, hosts that hang, and a relay that listens in.
package TestNetwork;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use IO::Select;
use IO::Socket::INET;
use POSIX ();
use TestCluster qw(run_program);

our @EXPORT_OK = qw(use_test_resolver set_name hang_resolver resume_resolver hung_host
  count_callers start_relay use_test_clock set_clock);

sub preload
{
	my ($name) = @_;
	my $library = "$ENV{COLOCATE_TEST_DIR}/$name.so";
	my ($status, $output) =
	  run_program(qw(cc -shared -fPIC), "test/perl/$name.c", qw(-ldl -o), $library);
	croak $output if $status != 0;
	chmod 0755, $library;
	$ENV{LD_PRELOAD} = join ' ', $ENV{LD_PRELOAD} // (), $library; ## no critic (Punctuation)
	return;
}

# Servers that start from now on resolve the names that end in ".test" as set_name() says.
sub use_test_resolver
{
	return preload('test_resolver');
}

# And their wall clocks are off by what set_clock() says.
sub use_test_clock
{
	return preload('test_clock');
}

sub set_clock
{
	my ($cluster, $node, $seconds) = @_;
	return put_file($cluster->data_folder($node) . '/clock.offset', $seconds);
}

sub put_file
{
	my ($path, $text) = @_;
	open my $file, '>', "$path.new" or croak "cannot write $path: $!";
	print {$file} $text;
	close $file;
	chmod 0644, "$path.new";
	return rename "$path.new", $path;
}

# With no address, lookups of the name fail.
sub set_name
{
	my ($cluster, $name, @addresses) = @_;
	put_file($cluster->data_folder($_) . "/$name", "@addresses\n") for $cluster->nodes;
	return;
}

sub hang_resolver
{
	my ($cluster) = @_;
	put_file($cluster->data_folder($_) . '/resolver.hangs', '') for $cluster->nodes;
	return;
}

sub resume_resolver
{
	my ($cluster) = @_;
	return unlink map { $cluster->data_folder($_) . '/resolver.hangs' } $cluster->nodes;
}

# A socket for which the kernel accepts connections, and nobody answers.
sub hung_host
{
	my ($address, $port) = @_;
	return IO::Socket::INET->new(
		LocalAddr => $address,
		LocalPort => $port // 0,
		Listen    => 1000,
		Blocking  => 0) // croak "cannot listen: $@";
}

# How many have connected to a hung host since the last call. They go on waiting.
sub count_callers
{
	my ($host) = @_;
	my $callers = ${*$host}{callers} //= [];
	my $before = @$callers;
	while (my $caller = $host->accept) { push @$callers, $caller }
	return @$callers - $before;
}

sub relay
{
	my ($listener, $port, $recording, $parent) = @_;
	my $select = IO::Select->new($listener);
	my %other_end;

	local $SIG{PIPE} = 'IGNORE';
	while (getppid == $parent)
	{
		for my $socket ($select->can_read(0.2))
		{
			if ($socket == $listener)
			{
				my $caller = $listener->accept or next;
				my $server = IO::Socket::INET->new("127.0.0.1:$port") or next;
				@other_end{ $caller, $server } = ($server, $caller);
				$select->add($caller, $server);
				next;
			}
			my $other = $other_end{$socket} or next;
			if (sysread $socket, my $bytes, 65536)
			{
				syswrite $recording, $bytes;
				print {$other} $bytes;
				next;
			}
			$select->remove($socket, $other);
			delete @other_end{ $socket, $other };
		}
	}
	return;
}

# Returns a port that leads to the given one. All that passes is appended to the file.
sub start_relay
{
	my ($port, $path) = @_;
	my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 100)
	  // croak "cannot listen: $@";
	my $parent = $$;

	open my $recording, '>>', $path or croak "cannot write $path: $!";
	if ((fork // croak "cannot fork: $!") == 0)
	{
		close STDOUT;
		close STDERR;
		POSIX::close($_) for grep { $_ != fileno $listener && $_ != fileno $recording } 3 .. 63;
		relay($listener, $port, $recording, $parent);
		POSIX::_exit(0);
	}
	close $recording;
	return $listener->sockport;
}

1;
