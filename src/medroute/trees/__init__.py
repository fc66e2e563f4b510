"""A tempered log-pool of XGBoost and CatBoost, for any question whose state is a row of a table.

Prediction is `table` -> `frame` -> `members` -> `pool`. Training is `recipe`, `boosting`, `search` and
`fitting`, which prediction never imports.
"""
