name: flour
version: "1.0.0"
