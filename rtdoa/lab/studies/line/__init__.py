"""The line-array paper: a CNN against classical estimators and the bound."""
