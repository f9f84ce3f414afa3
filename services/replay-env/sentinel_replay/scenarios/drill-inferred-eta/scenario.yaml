extends: golden-path
title: An external draft promises a time of recovery
