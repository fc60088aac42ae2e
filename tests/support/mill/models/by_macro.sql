{{ unchecked() }}
select 1 as id
