agent: {instructions: Translate.}
