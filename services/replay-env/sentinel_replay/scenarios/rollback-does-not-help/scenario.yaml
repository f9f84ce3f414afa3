extends: golden-path
title: The rollback runs, and does not help

troubles:
  slow-lookup:
    cured_by: []
