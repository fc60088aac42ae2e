select count(*) from {{ source('till', 'receipts') }}
