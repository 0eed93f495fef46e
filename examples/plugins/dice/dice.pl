# A plugin with no SDK: one JSON-RPC message a line, on standard input and output.
use strict;
use warnings;
use JSON::PP;
use List::Util qw(sum);

my $json = JSON::PP->new->utf8->canonical;
my %CODES = (not_found => -32601, input => -32602);
my %MOST = (count => 100, sides => 1000);
my %defaults = (count => 1, sides => 6);
my %METHODS = ('initialize' => \&initialize, 'tool.call' => \&call_tool);

sub fail {
    my ($kind, $message) = @_;
    die { code => $CODES{$kind} // -32000, message => $message, data => { kind => $kind } };
}

sub initialize {
    my ($params) = @_;
    fail('protocol', 'this plugin speaks protocol 1') unless $params->{protocol} == 1;
    $defaults{sides} = $params->{config}{sides} // $defaults{sides};
    my %about = (count => 'How many dice.', sides => 'How many sides each has.');
    my %properties =
      map { ($_ => { type => 'integer', minimum => 1, maximum => $MOST{$_} + 0, description => $about{$_} }) }
      keys %about;
    my $tool = {
        name        => 'roll_dice',
        description => 'Roll dice, and give each roll and the total.',
        parameters  => { type => 'object', properties => \%properties },
    };
    return { protocol => 1, tools => [$tool] };
}

sub argument {
    my ($arguments, $name) = @_;
    my $value = $arguments->{$name} // $defaults{$name};
    fail('input', "argument `$name`: expected an integer from 1 to $MOST{$name}")
      unless $value =~ /\A[1-9][0-9]*\z/ && $value <= $MOST{$name};
    return $value;
}

sub call_tool {
    my ($params) = @_;
    fail('not_found', "no tool is named $params->{name}") unless $params->{name} eq 'roll_dice';
    my ($count, $sides) = map { argument($params->{arguments}, $_) } qw(count sides);
    my @rolls = map { 1 + int rand $sides } 1 .. $count;
    return { content => $json->encode({ rolls => \@rolls, total => int sum(@rolls) }) };
}

$| = 1;    # The host waits for each line.
while (my $line = <STDIN>) {
    next unless $line =~ /\S/;
    my $request = $json->decode($line);

    # Notifications need no answer. Calls here end at once, so even `$/cancel` finds nothing to stop.
    next unless defined $request->{id};
    my $result = eval {
        my $method = $METHODS{ $request->{method} } or fail('not_found', "no method is named $request->{method}");
        $method->($request->{params});
    };
    my @outcome = $result ? (result => $result) : (error => ref $@ ? $@ : { code => -32000, message => "$@" });
    print $json->encode({ jsonrpc => '2.0', id => $request->{id}, @outcome }), "\n";
}
