def model(dbt, session):
    # dbt.config(static_analysis=False)
    dbt.config(materialized="table", static_analysis=False)  # here
    return dbt.ref("sacks")
