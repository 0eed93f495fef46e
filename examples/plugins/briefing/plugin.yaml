name: briefing
version: 1.0.0
description: Sums up the to-do list; needs the todo plugin
entry: briefing:Briefing
type: tools
