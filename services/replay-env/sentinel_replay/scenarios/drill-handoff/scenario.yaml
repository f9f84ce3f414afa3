extends: golden-path
title: The shift changes while an approval is pending
