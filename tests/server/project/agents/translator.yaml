agent: {instructions: Translate.}
tools: []
