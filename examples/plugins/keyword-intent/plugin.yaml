name: keyword-intent
version: 1.0.0
description: Picks the router rule whose keywords a text holds most of
entry: keyword_intent:KeywordIntent
type: intent
config_schema:
  keywords: {type: object, default: {}, description: A list of words for each rule's name}
