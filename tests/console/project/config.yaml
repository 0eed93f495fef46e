agent: {instructions: Be brief.}
model: {provider: script}
router:
  rules:
    - {name: sums, pattern: "^call add", handler: chat}
task:
  retry: {max_attempts: 1}
