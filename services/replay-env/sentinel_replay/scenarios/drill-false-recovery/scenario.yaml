extends: golden-path
title: Everyone reports recovery while the objective is still breached

troubles:
  slow-lookup:
    cured_by: []
