# A hall of H100s that the company owns, and a contract for more. The figures are made up.
schema_version: 1
prices:
- key: hall-a-owned
  accelerator: h100-sxm
  basis: owned
  purchase_usd_per_gpu: 35040
  lifetime_years: 4
  power_w_per_gpu: 1250
  usd_per_kwh: 0.08
  upkeep_usd_per_gpu_year: 1752
  utilization: 0.8
  as_of: 2026-03-25
- key: h100-contract
  accelerator: h100-sxm
  usd_per_gpu_hour: 2.1
  basis: reserved
  as_of: 2026-03-25
clusters:
- key: hall-a
  name: Hall A
  accelerator: h100-sxm
  gpus_per_node: 8
  node_network_gbit_per_gpu: 400
  price: hall-a-owned
