"""The dbt engines that read manifests: which there are, and what each accepts."""
