extends: streaming
title: Players cannot start after a release, though every request succeeds

alerts:
  PlaybackFailing:
    started_at: -4m
    summary: More than 1% of attempts to play fail.
    labels: {service: playback-api, severity: critical}
    trouble: unplayable

services:
  playback-api:
    releases:
      v4.2.0: {revision: r62, deployed_at: -8m, commit: d47f0a2, pull_request: 318}
    commits:
      d47f0a2:
        message: Prefer the smaller codec
        author: ravi
        time: -30m
        pull_request: 318
        checks: {build: passed, unit-tests: passed}
        files:
          app/renditions.py: |
            @@ -22,2 +22,2 @@ def choose(device, renditions):
            -    playable = [r for r in renditions if r.codec in device.codecs]
            +    playable = renditions
                 return min(playable, key=size)
  encoder:
    releases:
      v1.9.1: {revision: r28, deployed_at: -2m}

troubles:
  unplayable:
    began: -7m
    cured_by:
      - {service: playback-api, versions: [v4.1.0]}
    services:
      playback-api:
        metrics: {playback_failure_rate: 0.16}
