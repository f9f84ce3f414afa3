# The configuration until SENTINEL_FILE names yours: every tool call is replayed.
replay:
  url: http://replay-env:8474
  token: {env: REPLAY_TOKEN}
