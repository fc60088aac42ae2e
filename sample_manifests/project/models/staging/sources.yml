version: 2
sources:
  - name: till
    schema: raw
    tables:
      - name: receipts
        columns:
          - name: receipt_id
