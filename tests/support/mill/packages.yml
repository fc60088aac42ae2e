packages:
  - local: installed/flour_utils
