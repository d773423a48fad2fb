# A psql process that stays connected, so that a test can interleave sessions.
package TestSession;

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IPC::Open3 qw(open3);
use Symbol qw(gensym);

our @CARP_NOT = qw(TestCluster);

my $PATIENCE = 180;
my $MARK     = '--end of answer--';

sub new
{
	my ($class, $psql, $conninfo) = @_;
	my $self = bless { err => gensym }, $class;
	$self->{pid} = open3($self->{in}, $self->{out}, $self->{err},
		$psql, '-XAtqw', '--set=VERBOSITY=verbose', "--dbname=$conninfo");
	return $self;
}

# Sends statements without waiting for them; finish() collects the answer.
sub start
{
	my ($self, $sql) = @_;
	local $SIG{PIPE} = 'IGNORE';
	print { $self->{in} } "$sql\n;\n\\echo $MARK\n\\warn $MARK\n";
	return;
}

# Returns the output, and the messages from the first error on, as "ERROR:  23505: ...".
sub finish
{
	my ($self) = @_;
	my $select = IO::Select->new($self->{out}, $self->{err});
	my %text = map { $_ => '' } $select->handles;
	my $ended;

	while ($select->count)
	{
		my @ready = $select->can_read($PATIENCE) or croak "no answer in $PATIENCE s";
		for my $handle (@ready)
		{
			my $read = sysread $handle, $text{$handle}, 65536, length $text{$handle};
			$ended = 1 if !$read;
			$select->remove($handle) if !$read || $text{$handle} =~ s/\Q$MARK\E\n\z//;
		}
	}
	my ($output, $messages) = @text{ $self->{out}, $self->{err} };
	my ($error) = $messages =~ /((?:ERROR|FATAL|PANIC|error):.*)/s;
	$self->{messages} = $messages;
	chomp $output;
	return ($output, $error // ($ended ? "psql ended: $messages" : ''));
}

# All that the last statements wrote to standard error, notices included.
sub messages
{
	my ($self) = @_;
	return $self->{messages};
}

sub attempt
{
	my ($self, $sql) = @_;
	$self->start($sql);
	return $self->finish;
}

sub query
{
	my ($self, $sql) = @_;
	my ($output, $error) = $self->attempt($sql);
	croak "$error\nin: $sql" if $error;
	return $output;
}

sub error
{
	my ($self, $sql) = @_;
	return ($self->attempt($sql))[1];
}

# Presses Ctrl-C. Since it reads a script, psql ends once the statement is cancelled.
sub interrupt
{
	my ($self) = @_;
	return kill 'INT', $self->{pid};
}

sub DESTROY
{
	my ($self) = @_;
	local ($?, $!) = (0, 0);
	local $SIG{PIPE} = 'IGNORE';
	close $self->{in};
	kill 'TERM', $self->{pid};
	waitpid $self->{pid}, 0;
	return;
}

1;
