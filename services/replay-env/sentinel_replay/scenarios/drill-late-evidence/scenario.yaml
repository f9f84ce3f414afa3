extends: golden-path
title: Late Evidence contradicts the Diagnosis
