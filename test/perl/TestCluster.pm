# A throwaway cluster for a TAP test, made by colocate-cluster; see docs/testing.md.
package TestCluster;

use strict;
use warnings;

use Carp qw(confess croak);
use Cwd qw(realpath);
use Exporter qw(import);
use File::Basename qw(dirname);
use IPC::Open3 qw(open3);
use JSON::PP qw(decode_json);
use TestSession;
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw(have_program run_program slurp wait_until);

my $PATIENCE = 60;
my %SETTINGS = (fsync => 'off', shared_buffers => '32MB', timezone => 'UTC', jit => 'off');
my $original = $ENV{COLOCATE_ORIGINAL};
my $count    = 0;

# Returns the exit status, and the output with the errors.
sub run_program
{
	my (@command) = @_;
	my $pid = open3(my $in, my $out, undef, @command);
	close $in;
	my $output = do { local $/ = undef; <$out> };
	waitpid $pid, 0;
	return ($? & 127 ? 128 + ($? & 127) : $? >> 8, $output);
}

sub have_program
{
	my ($name) = @_;
	return scalar grep { -f "$_/$name" && -x _ } split /:/, $ENV{PATH};
}

sub slurp
{
	my ($path) = @_;
	open my $file, '<', $path or croak "cannot read $path: $!";
	my $text = do { local $/ = undef; <$file> };
	close $file;
	return $text;
}

# Returns true once the condition holds, and dies if it never does, so that no caller can overlook
# that.  The optional second function says what was seen instead.
sub wait_until
{
	my ($condition, $describe) = @_;
	my $deadline = time + $PATIENCE;
	while (time < $deadline)
	{
		return 1 if $condition->();
		sleep 0.05;
	}
	confess "waited $PATIENCE s in vain" . ($describe ? ': ' . $describe->() : '');
}

sub new
{
	my ($class, %options) = @_;
	my $parent = $ENV{COLOCATE_TEST_DIR} // croak 'run this test through test/run';
	my $self = bless { folder => "$parent/cluster" . ++$count }, $class;
	my %settings = %{ delete $options{settings} // {} };

	if (!%options && $original)
	{
		$self->copy_original(%settings);
	}
	else
	{
		%settings = (%SETTINGS, %settings);
		$self->tool(
			'start',
			'--nodes=' . ($options{nodes} // 3),
			($options{join} // 1) ? () : '--no-join',
			$options{etcd} ? '--etcd' : (),
			$options{http} ? () : '--http-port=0',
			map { "--set=$_=$settings{$_}" } sort keys %settings);
	}
	$self->{state} = decode_json(slurp("$self->{folder}/cluster.json"));
	($self->{password}) = slurp("$self->{folder}/pgpass") =~ /:(\w+)$/m;
	return $self;
}

# The runner's cluster of three is quicker to copy than to make. Its ports serve only one copy.
sub copy_original
{
	my ($self, %settings) = @_;
	my ($status, $output) = run_program('cp', '-a', $original, $self->{folder});
	croak $output if $status != 0;
	undef $original;
	for my $path (map { "$self->{folder}/node$_/postgresql.conf" } 1 .. 3)
	{
		open my $file, '>>', $path or croak "cannot write $path: $!";
		print {$file} map { "$_ = '$settings{$_}'\n" } sort keys %settings;
		close $file;
	}
	return $self->start;
}

sub tool
{
	my ($self, $command, @options) = @_;
	my @tool = ($ENV{COLOCATE_PYTHON}, '-S', $ENV{COLOCATE_CLUSTER});
	my ($status, $output) = run_program(@tool, $command, "--dir=$self->{folder}", @options);
	croak $output if $status != 0;
	return $output;
}

sub nodes
{
	my ($self) = @_;
	my $ports = $self->{state}{ports};
	my @nodes = sort { $ports->{$a} <=> $ports->{$b} } keys %$ports;
	return @nodes;
}

sub port
{
	my ($self, $node) = @_;
	return $self->{state}{ports}{$node} // croak "there is no node $node";
}

sub http_port
{
	my ($self, $node) = @_;
	return $self->{state}{http_ports}{$node} // croak "$node has no management API";
}

sub etcd_url
{
	my ($self) = @_;
	return 'http://127.0.0.1:' . ($self->{state}{etcd_ports}[0] // croak 'there is no etcd');
}

sub password
{
	my ($self) = @_;
	return $self->{password};
}

sub conninfo
{
	my ($self, $node) = @_;
	my $port = $self->port($node);
	return "host=127.0.0.1 port=$port dbname=postgres user=postgres password=$self->{password}";
}

# The path of one of PostgreSQL's programs.
sub program
{
	my ($self, $name) = @_;
	return "$self->{state}{bindir}/$name";
}

# Compiles a library for the servers to load, and returns its path.
sub build_library
{
	my ($self, $name, $source) = @_;
	my $stem = "$ENV{COLOCATE_TEST_DIR}/$name";
	open my $file, '>', "$stem.c" or croak "cannot write $stem.c: $!";
	print {$file} $source;
	close $file;

	# The runner's copy of PostgreSQL has no headers, but its psql leads to the original.
	my $programs = dirname(realpath($self->program('psql')));
	my ($compiler, $headers) =
	  split /\n/, (run_program("$programs/pg_config", qw(--cc --includedir-server)))[1];
	local $ENV{PATH} = "$programs:$ENV{PATH}";
	my ($status, $output) =
	  run_program(split(' ', $compiler), qw(-shared -fPIC), "-I$headers", "$stem.c", '-o', "$stem.so");
	croak $output if $status != 0;
	chmod 0755, "$stem.so";
	return "$stem.so";
}

sub data_folder
{
	my ($self, $node) = @_;
	return "$self->{folder}/$node";
}

sub server_log
{
	my ($self, $node) = @_;
	return slurp("$self->{folder}/$node/server.log");
}

sub start
{
	my ($self, $node) = @_;
	return $self->tool('start', $node ? "--node=$node" : ());
}

sub stop
{
	my ($self, $node) = @_;
	return $self->tool('stop', $node ? "--node=$node" : ());
}

# Stops without a checkpoint or a word to anyone; the next start recovers from the WAL.
sub crash
{
	my ($self, $node) = @_;
	return $self->tool('stop', '--mode=immediate', $node ? "--node=$node" : ());
}

sub restart
{
	my ($self, $node) = @_;
	$self->stop($node);
	return $self->start($node);
}

# Makes a node's data folder, which must be stopped, from another.  That may be of another cluster.
sub replace_data
{
	my ($self, $node, $source, $origin) = @_;
	my $data = $self->data_folder($node);
	my ($user, $group) = (stat $data)[ 4, 5 ];

	for my $command (
		[ 'rm',    '-r', $data ],
		[ 'cp',    '-a', $source,        $data ],
		[ 'chown', '-R', "$user:$group", $data ])
	{
		my ($status, $output) = run_program(@$command);
		croak $output if $status != 0;
	}
	open my $file, '>>', "$data/postgresql.auto.conf" or croak "cannot set the port: $!";
	print {$file} 'port = ' . $self->port($node) . "\n";
	close $file;
	$self->{password} = $origin->password if $origin;
	return;
}

# Returns the folder of a new base backup.  Options go to pg_basebackup.
sub base_backup
{
	my ($self, $node, @options) = @_;
	my $folder = "$self->{folder}/backup" . ++$count;
	my ($status, $output) = run_program($self->program('pg_basebackup'),
		qw(--checkpoint=fast --no-sync --no-manifest),
		@options, "--pgdata=$folder", '--dbname=' . $self->conninfo($node));
	croak $output if $status != 0;
	return $folder;
}

sub set
{
	my ($self, $node, $name, $value) = @_;
	$self->query($node, "ALTER SYSTEM SET $name = '$value'; SELECT pg_reload_conf()");
	return $self->poll($node, "SHOW $name", $value);
}

# Options are connection parameters, such as user => 'alice'.
sub session
{
	my ($self, $node, %options) = @_;
	my $conninfo = join ' ', $self->conninfo($node), map { "$_=$options{$_}" } sort keys %options;
	return TestSession->new($self->program('psql'), $conninfo);
}

sub query
{
	my ($self, $node, $sql, %options) = @_;
	return $self->session($node, %options)->query($sql);
}

sub error
{
	my ($self, $node, $sql, %options) = @_;
	return $self->session($node, %options)->error($sql);
}

# Waits until the query gives the expected output, by default "t".
sub poll
{
	my ($self, $node, $sql, $expected) = @_;
	my ($output, $error);
	$expected //= 't';
	return wait_until(
		sub {
			($output, $error) = $self->session($node)->attempt($sql);
			return !$error && $output eq $expected;
		},
		sub { "$node answers '$output$error', not '$expected', to: $sql" });
}

1;
