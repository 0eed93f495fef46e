name: dice
version: 1.0.0
description: Rolls dice, in Perl
type: tools
command: [perl, dice.pl]
system_dependencies: [perl]
config_schema:
  sides: {type: integer, default: 6, description: Of a die for which the model names none}
