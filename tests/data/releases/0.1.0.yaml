# What a release offered. Written by tests/release/surface.py, and never edited.
# A type lists its alternatives. =x is a literal value, X[] a list, X{} a map, and a capitalised name one of `schemas`.
# In an address, * is a parameter. In an example's result, a field with ? was null.
settings: [DATABASE_URL, EMAIL_URL, REDIS_URL, RIDGELINE_DEBUG, RIDGELINE_HOME, RIDGELINE_JOB_TIME_LIMIT_S, RIDGELINE_LOG_REQUESTS,
  RIDGELINE_MAIL_FROM, RIDGELINE_OIDC_CLIENT_ID, RIDGELINE_OIDC_CLIENT_SECRET, RIDGELINE_OIDC_ISSUER, RIDGELINE_OIDC_NAME,
  RIDGELINE_OIDC_SIGN_UP_DOMAINS, RIDGELINE_OIDC_SIGN_UP_ROLE, RIDGELINE_PROXIES, RIDGELINE_READS_PER_MINUTE, RIDGELINE_SECRET_KEY,
  RIDGELINE_URL, RIDGELINE_WRITES_PER_MINUTE]
modules:
  costmodel:SpecError: {}
  costmodel:__version__: {}
  costmodel:estimate:
    spec: required
  planner.wsgi:application: {}
  planner.celery:app: {}
commands:
  ridgeline:
    --version: switch
  ridgeline estimate:
    argument 1: required value
    --json: switch
    --jsonl: switch
  ridgeline replay:
    argument 1: required value
    argument 2: required value
    --json: switch
  ridgeline serve:
    --port: value
    --workers: value
    --demo: switch
  ridgeline backup:
    argument 1: required value
  ridgeline restore:
    argument 1: required value
  ridgeline migrate: {}
  ridgeline web:
    --bind: value
    --processes: value
  ridgeline worker:
    --processes: value
  ridgeline sweeper:
    --heartbeat: value
  ridgeline user: {}
  ridgeline user link:
    argument 1: required value
    --role: value
    --email: value
    --port: value
  ridgeline user password:
    argument 1: required value
    --role: value
    --email: value
  ridgeline token: {}
  ridgeline token create:
    argument 1: required value
    --role: value
    --read-only: switch
    --expires-days: value
  ridgeline token list: {}
  ridgeline token revoke:
    argument 1: required value
  ridgeline model: {}
  ridgeline model list: {}
  ridgeline model import:
    argument 1: required value value[]
    --key: value
    --name: value
    --dry-run: switch
    --json: switch
  ridgeline catalog: {}
  ridgeline catalog import:
    argument 1: required value
    --dry-run: switch
    --table: value
    --provider: value
    --region: value
    --as-of: value
    --json: switch
  ridgeline catalog export:
    argument 1: value
    --format: value
    --table: value
    --builtin: switch
    --no-builtin: switch
  ridgeline run: {}
  ridgeline run import:
    argument 1: required value
    argument 2: required value value[]
    --set: value value[]
    --dry-run: switch
    --json: switch
  ridgeline run list:
    argument 1: required value
  ridgeline run remove:
    argument 1: required value value[]
  ridgeline calibration: {}
  ridgeline calibration fit:
    argument 1: required value
    --json: switch
  ridgeline calibration list:
    argument 1: required value
  ridgeline calibration show:
    argument 1: required value
    argument 2: value
    --json: switch
  ridgeline calibration on:
    argument 1: required value
    argument 2: value
  ridgeline calibration off:
    argument 1: required value
  ridgeline usage: {}
  ridgeline usage import:
    argument 1: required value
    argument 2: required value
    --timezone: value
    --dry-run: switch
    --json: switch
  ridgeline booking: {}
  ridgeline booking import:
    argument 1: required value
    --timezone: value
    --dry-run: switch
    --json: switch
  ridgeline demo: {}
  ridgeline demo remove: {}
  python -m costmodel.calibration fit:
    --page: ''
  python -m costmodel.calibration gains:
    --page: ''
  python -m costmodel.calibration score:
    --page: ''
addresses: [/, /account/, /account/calendar/, /account/calendar/revoke/, /account/catalog/accelerators/, /account/catalog/accelerators/*/delete/,
  /account/catalog/accelerators/*/edit/, /account/catalog/accelerators/new/, /account/catalog/clusters/, /account/catalog/clusters/*/delete/,
  /account/catalog/clusters/*/edit/, /account/catalog/clusters/new/, /account/catalog/models/, /account/catalog/models/*/delete/,
  /account/catalog/models/*/edit/, /account/catalog/models/new/, /account/catalog/prices/, /account/catalog/prices/*/delete/,
  /account/catalog/prices/*/edit/, /account/catalog/prices/new/, /account/pools/, /account/sign-on/disconnect/, /account/teams/,
  /account/teams/*/delete/, /account/teams/*/edit/, /account/teams/new/, /account/tokens/, /account/tokens/*/revoke/,
  /account/users/, /account/users/*/, /account/users/*/deactivate/, /account/users/*/link/, /account/users/*/reactivate/,
  /account/users/new/, /api/v1/, /api/v1/docs/, /api/v1/schema/, /calibration/, /calibration/*/, /calibration/*/fit/,
  /calibration/*/runs/, /calibration/*/runs/remove/, /capacity/, /capacity/import/bookings/, /capacity/import/usage/,
  /capacity/new-pool/, /capacity/options/, /capacity/teams/, /compare/, /explore/, /explore/chain/, /explore/hardware/,
  /explore/hardware/*/, /explore/models/, /explore/models/*/, /explore/precision/, /export/catalog/, /fits/*/cancel/,
  /fits/*/off/, /fits/*/on/, /fits/*/progress/, /healthz, /import/catalog/, /import/model/, /metrics, /password/, /plans/*/,
  /plans/*/cancel/, /plans/*/copy/, /plans/*/neighbours/, /plans/*/progress/, /pools/*/, /pools/*/chart/, /pools/*/delete/,
  /pools/*/edit/, /readyz, /requests/, /requests/*/, /requests/*/amend/, /requests/*/check/, /requests/*/edit/, /requests/new/,
  /requests/queue/, /scenarios/*/, /scenarios/*/archive/, /scenarios/*/clone/, /scenarios/*/edit/, /scenarios/*/edit/serving/,
  /scenarios/*/edit/training/, /scenarios/*/edit/yaml/, /scenarios/*/rerun/, /scenarios/*/tags/, /scenarios/estimate/serving/,
  /scenarios/estimate/training/, /scenarios/estimate/yaml/, /scenarios/new/serving/, /scenarios/new/training/, /scenarios/new/yaml/,
  /sign-in/, /sign-in/*/, /sign-on/, /sign-on/callback/, /sign-out/, /sweeps/, /sweeps/*/, /sweeps/*/cancel/, /sweeps/*/delete/,
  /sweeps/*/progress/, /sweeps/*/save/, /sweeps/new/, /sweeps/new/preview/, /welcome/*/]
metrics: [ridgeline_capacity_gpus, ridgeline_booked_gpus, ridgeline_pending_requests, ridgeline_pending_gpus, ridgeline_used_gpu_hours,
  ridgeline_budget_gpu_hours, ridgeline_budget_left_gpu_hours, ridgeline_jobs_queued, ridgeline_oldest_queued_job_age_seconds,
  ridgeline_jobs_running, ridgeline_oldest_running_job_age_seconds]
report_columns:
  /api/v1/reports/bookings/: [request_id, team, pool, accelerator, purpose, status, phase, gpus, start, end, planned_gpu_hours,
    booked_gpu_hours, measured_gpu_hours, used_gpu_hours, used_share, idle, short_gpus, cost_usd]
  /api/v1/reports/comparison/?scenarios=1,2: [scenario_id, scenario, team, author, plan_id, kind, status, created_at,
    finished_at, cost_model_version, model, params_total, accelerator, usd_per_gpu_hour, price, price_as_of, gpus, fits,
    meets_target, memory_gib, mfu, bottleneck, tp, pp, cp, ep, tokens, seq_len, global_batch, days, gpu_hours, cost_usd,
    days_low, days_high, cost_usd_low, cost_usd_high, step_time_s, tokens_per_s_per_gpu, goodput, flops_total, input_tokens,
    output_tokens, replicas, ttft_ms, tpot_ms, output_tokens_per_s, requests_per_s, usd_per_million_output_tokens, baseline_plan_id,
    changed_inputs, days_ratio, gpu_hours_ratio, cost_usd_ratio, ttft_ms_ratio, tpot_ms_ratio, usd_per_million_output_tokens_ratio,
    days_within_uncertainty, gpu_hours_within_uncertainty, cost_usd_within_uncertainty, ttft_ms_within_uncertainty, tpot_ms_within_uncertainty,
    usd_per_million_output_tokens_within_uncertainty, time_explained_by, beaten_by_plan_id]
  /api/v1/reports/plans/: [scenario_id, scenario, team, author, plan_id, kind, status, created_at, finished_at, cost_model_version,
    model, params_total, accelerator, usd_per_gpu_hour, price, price_as_of, gpus, fits, meets_target, memory_gib, mfu,
    bottleneck, tp, pp, cp, ep, tokens, seq_len, global_batch, days, gpu_hours, cost_usd, days_low, days_high, cost_usd_low,
    cost_usd_high, step_time_s, tokens_per_s_per_gpu, goodput, flops_total, input_tokens, output_tokens, replicas, ttft_ms,
    tpot_ms, output_tokens_per_s, requests_per_s, usd_per_million_output_tokens]
  /api/v1/reports/pools/: [pool, name, accelerator, usd_per_gpu_hour, capacity_gpus, booked_gpus, free_gpus, pending_requests,
    demand_exceeds_supply_at, overbooked_at, usage_until]
  /api/v1/reports/requests/: [request_id, team, pool, accelerator, author, status, priority, kind, purpose, plan_id, gpus,
    start, end, runs, contingency, amends_request_id, asked_gpu_hours, cost_usd, verdict, summary, fits, asked_over_needed,
    planned_gpu_hours, implied_mfu, needed_gpus, granted_gpus, granted_start, granted_end, created_at, updated_at]
  /api/v1/reports/teams/: [team, name, budget_period, period_start, period_end, budget_gpu_hours, booked_gpu_hours, pending_gpu_hours,
    used_gpu_hours, left_gpu_hours]
  /api/v1/reports/utilization/?by=pool: [time, pool, capacity_gpus, peak_booked_gpus, peak_pending_gpus, peak_demand_gpus,
    least_free_gpus, short_gpus, capacity_gpu_hours, booked_gpu_hours, pending_gpu_hours, used_gpu_hours]
  /api/v1/reports/utilization/?by=team: [time, team, capacity_gpus, peak_booked_gpus, peak_pending_gpus, peak_demand_gpus,
    least_free_gpus, short_gpus, capacity_gpu_hours, booked_gpu_hours, pending_gpu_hours, used_gpu_hours]
  /api/v1/reports/utilization/?by=fleet: [time, capacity_gpus, peak_booked_gpus, peak_pending_gpus, peak_demand_gpus,
    least_free_gpus, short_gpus, capacity_gpu_hours, booked_gpu_hours, pending_gpu_hours, used_gpu_hours]
  /api/v1/sweeps/1/points/: [point, spec.gpus, on_frontier, gpus, days, days_low, days_high, cost_usd, cost_usd_low, cost_usd_high,
    gpu_hours, usd_per_gpu_hour, mfu, goodput, step_time_s, tokens_per_s_per_gpu, memory_gib, tp, pp, cp, ep, fits, meets_target,
    reason, bottleneck, error, cost_model_version]
  /api/v1/sweeps/2/points/: [point, spec.gpus, on_frontier, gpus, replicas, ttft_ms, ttft_ms_low, ttft_ms_high, tpot_ms,
    tpot_ms_low, tpot_ms_high, usd_per_million_output_tokens, usd_per_million_output_tokens_low, usd_per_million_output_tokens_high,
    usd_per_gpu_hour, output_tokens_per_s, requests_per_s, max_concurrency, memory_gib, tp, pp, ep, fits, meets_target,
    reason, bottleneck, error, cost_model_version]
routes:
  GET /api/v1/accelerators/:
    query limit: integer
    query offset: integer
    200 application/json: PaginatedAcceleratorEntryList
    4XX application/problem+json: Problem
  POST /api/v1/accelerators/:
    header Idempotency-Key: string
    body application/json: Accelerator
    201 application/json: AcceleratorEntry
    4XX application/problem+json: Problem
  GET /api/v1/accelerators/{key}/:
    200 application/json: AcceleratorEntry
    4XX application/problem+json: Problem
  PUT /api/v1/accelerators/{key}/:
    header If-Match: string
    body application/json: Accelerator
    200 application/json: AcceleratorEntry
    4XX application/problem+json: Problem
  PATCH /api/v1/accelerators/{key}/:
    header If-Match: string
    body application/json: AcceleratorChanges
    200 application/json: AcceleratorEntry
    4XX application/problem+json: Problem
  DELETE /api/v1/accelerators/{key}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
  POST /api/v1/bookings/import/:
    query dry_run: boolean
    query timezone: string
    body text/csv: string
    body text/plain: string
    200 application/json: BookingImport
    4XX application/problem+json: Problem
  POST /api/v1/calendar-feed/:
    201 application/json: FeedUrl
    4XX application/problem+json: Problem
  DELETE /api/v1/calendar-feed/:
    204 empty: any
    4XX application/problem+json: Problem
  GET /api/v1/calendar-feed/{secret}.ics:
    query pool: string
    query team: string
    200 text/calendar: string
    4XX application/problem+json: Problem
  GET /api/v1/calibrations/:
    query cluster: string
    query limit: integer
    query offset: integer
    query status: string
    200 application/json: PaginatedListedCalibrationList
    4XX application/problem+json: Problem
  GET /api/v1/calibrations/{id}/:
    200 application/json: Calibration
    4XX application/problem+json: Problem
  POST /api/v1/calibrations/{id}/activate/:
    header Idempotency-Key: string
    200 application/json: Calibration
    4XX application/problem+json: Problem
  POST /api/v1/calibrations/{id}/cancel/:
    header Idempotency-Key: string
    200 application/json: Calibration
    4XX application/problem+json: Problem
  POST /api/v1/calibrations/{id}/deactivate/:
    header Idempotency-Key: string
    200 application/json: Calibration
    4XX application/problem+json: Problem
  GET /api/v1/catalog/export/:
    query builtin: boolean
    query format: =yaml =json =csv =xlsx
    query table: =accelerators =prices =clusters
    200 application/yaml: object
    200 application/json: object
    200 text/csv: string
    200 application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    4XX application/problem+json: Problem
  POST /api/v1/catalog/import/:
    query as_of: string
    query dry_run: boolean
    query provider: string
    query region: string
    query table: =accelerators =prices =clusters
    body application/yaml: string
    body application/json: string
    body text/csv: string
    body application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    200 application/json: CatalogImport
    4XX application/problem+json: Problem
  GET /api/v1/clusters/:
    query accelerator: string
    query limit: integer
    query offset: integer
    200 application/json: PaginatedClusterEntryList
    4XX application/problem+json: Problem
  POST /api/v1/clusters/:
    header Idempotency-Key: string
    body application/json: Cluster
    201 application/json: ClusterEntry
    4XX application/problem+json: Problem
  GET /api/v1/clusters/{key}/:
    200 application/json: ClusterEntry
    4XX application/problem+json: Problem
  PUT /api/v1/clusters/{key}/:
    header If-Match: string
    body application/json: Cluster
    200 application/json: ClusterEntry
    4XX application/problem+json: Problem
  PATCH /api/v1/clusters/{key}/:
    header If-Match: string
    body application/json: ClusterChanges
    200 application/json: ClusterEntry
    4XX application/problem+json: Problem
  DELETE /api/v1/clusters/{key}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
  POST /api/v1/clusters/{key}/calibrations/:
    201 application/json: Calibration
    4XX application/problem+json: Problem
  POST /api/v1/clusters/{key}/runs/:
    query collective: string
    query cp: string
    query dry_run: boolean
    query ep: string
    query file: string
    query flash_attention: string
    query global_batch: string
    query gpus: string
    query kv_precision: string
    query lora_rank: string
    query method: string
    query micro_batch: string
    query model: string
    query pp: string
    query precision: string
    query recompute: string
    query seq_len: string
    query sequence_parallel: string
    query stack: string
    query tp: string
    query vpp: string
    query year: string
    query zero_group: string
    query zero_stage: string
    body text/csv: string
    body text/plain: string
    body application/octet-stream: string
    200 application/json: RecordedRuns
    4XX application/problem+json: Problem
  POST /api/v1/estimates/:
    body application/json: TrainingSpec InferenceSpec ModelSpec MatmulSpec ChainSpec CollectiveSpec PrecisionSpec
    200 application/json: TrainingResult InferenceResult ModelResult MatmulResult ChainResult CollectiveResult PrecisionResult
    4XX application/problem+json: Problem
  GET /api/v1/exports/ical/:
    query pool: string
    query team: string
    200 text/calendar: string
    4XX application/problem+json: Problem
  GET /api/v1/exports/kueue/:
    query at: string
    query pool: string
    query team: string
    200 application/yaml: any
    4XX application/problem+json: Problem
  GET /api/v1/exports/slurm/:
    query pool: string
    query request: string
    query team: string
    200 text/plain: string
    4XX application/problem+json: Problem
  POST /api/v1/model-imports/:
    query dry_run: boolean
    query key: string
    query name: string
    body application/json: ModelImport
    200 application/json: ImportedModel
    201 application/json: ImportedModel
    4XX application/problem+json: Problem
  GET /api/v1/models/:
    query limit: integer
    query offset: integer
    200 application/json: PaginatedModelEntryList
    4XX application/problem+json: Problem
  POST /api/v1/models/:
    header Idempotency-Key: string
    body application/json: ModelConfig
    201 application/json: ModelEntry
    4XX application/problem+json: Problem
  GET /api/v1/models/{key}/:
    200 application/json: ModelEntry
    4XX application/problem+json: Problem
  PUT /api/v1/models/{key}/:
    header If-Match: string
    body application/json: ModelConfig
    200 application/json: ModelEntry
    4XX application/problem+json: Problem
  PATCH /api/v1/models/{key}/:
    header If-Match: string
    body application/json: ModelConfigChanges
    200 application/json: ModelEntry
    4XX application/problem+json: Problem
  DELETE /api/v1/models/{key}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
  GET /api/v1/plans/:
    query author: string
    query from: string
    query kind: string
    query limit: integer
    query offset: integer
    query scenario: string
    query status: string
    query team: string
    query to: string
    200 application/json: PaginatedListedPlanList
    4XX application/problem+json: Problem
  GET /api/v1/plans/{id}/:
    200 application/json: Plan
    4XX application/problem+json: Problem
  POST /api/v1/plans/{id}/cancel/:
    header Idempotency-Key: string
    200 application/json: Plan
    4XX application/problem+json: Problem
  POST /api/v1/plans/{id}/replays/:
    header Idempotency-Key: string
    body text/csv: string
    body application/jsonl: string
    201 application/json: Replay
    4XX application/problem+json: Problem
  GET /api/v1/pools/:
    query accelerator: string
    query limit: integer
    query offset: integer
    200 application/json: PaginatedPoolList
    4XX application/problem+json: Problem
  POST /api/v1/pools/:
    header Idempotency-Key: string
    body application/json: PoolFields
    201 application/json: Pool
    4XX application/problem+json: Problem
  GET /api/v1/pools/{slug}/:
    200 application/json: Pool
    4XX application/problem+json: Problem
  PUT /api/v1/pools/{slug}/:
    header If-Match: string
    body application/json: PoolFields
    200 application/json: Pool
    4XX application/problem+json: Problem
  PATCH /api/v1/pools/{slug}/:
    header If-Match: string
    body application/json: PoolFieldsChanges
    200 application/json: Pool
    4XX application/problem+json: Problem
  DELETE /api/v1/pools/{slug}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
  POST /api/v1/pools/{slug}/usage/:
    query dry_run: boolean
    query timezone: string
    body text/csv: string
    body text/plain: string
    200 application/json: UsageImport
    4XX application/problem+json: Problem
  DELETE /api/v1/pools/{slug}/usage/:
    query from: required string
    query to: required string
    200 application/json: ClearedUsage
    4XX application/problem+json: Problem
  GET /api/v1/prices/:
    query accelerator: string
    query limit: integer
    query offset: integer
    200 application/json: PaginatedPriceEntryList
    4XX application/problem+json: Problem
  POST /api/v1/prices/:
    header Idempotency-Key: string
    body application/json: Price
    201 application/json: PriceEntry
    4XX application/problem+json: Problem
  GET /api/v1/prices/{key}/:
    200 application/json: PriceEntry
    4XX application/problem+json: Problem
  PUT /api/v1/prices/{key}/:
    header If-Match: string
    body application/json: Price
    200 application/json: PriceEntry
    4XX application/problem+json: Problem
  PATCH /api/v1/prices/{key}/:
    header If-Match: string
    body application/json: PriceChanges
    200 application/json: PriceEntry
    4XX application/problem+json: Problem
  DELETE /api/v1/prices/{key}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
  GET /api/v1/replays/:
    query limit: integer
    query offset: integer
    query plan: string
    query status: string
    200 application/json: PaginatedReplayList
    4XX application/problem+json: Problem
  GET /api/v1/replays/{id}/:
    200 application/json: Replay
    4XX application/problem+json: Problem
  POST /api/v1/replays/{id}/cancel/:
    header Idempotency-Key: string
    200 application/json: Replay
    4XX application/problem+json: Problem
  GET /api/v1/reports/bookings/:
    query format: =csv =json =xlsx
    query from: string
    query pool: string
    query request: string
    query team: string
    query to: string
    200 application/json: object[]
    200 text/csv: string
    200 application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    4XX application/problem+json: Problem
  GET /api/v1/reports/comparison/:
    query baseline: string
    query format: =csv =json =xlsx
    query plans: string
    query scenarios: string
    200 application/json: object[]
    200 text/csv: string
    200 application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    4XX application/problem+json: Problem
  GET /api/v1/reports/plans/:
    query author: string
    query format: =csv =json =xlsx
    query from: string
    query kind: string
    query scenario: string
    query status: string
    query team: string
    query to: string
    200 application/json: object[]
    200 text/csv: string
    200 application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    4XX application/problem+json: Problem
  GET /api/v1/reports/pools/:
    query format: =csv =json =xlsx
    query pool: string
    200 application/json: object[]
    200 text/csv: string
    200 application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    4XX application/problem+json: Problem
  GET /api/v1/reports/requests/:
    query author: string
    query format: =csv =json =xlsx
    query from: string
    query plan: string
    query pool: string
    query priority: string
    query status: string
    query team: string
    query to: string
    200 application/json: object[]
    200 text/csv: string
    200 application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    4XX application/problem+json: Problem
  GET /api/v1/reports/teams/:
    query format: =csv =json =xlsx
    query team: string
    200 application/json: object[]
    200 text/csv: string
    200 application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    4XX application/problem+json: Problem
  GET /api/v1/reports/utilization/:
    query by: =fleet =pool =team
    query format: =csv =json =xlsx
    query from: string
    query pool: string
    query step: =day =hour =month =week
    query team: string
    query to: string
    200 application/json: object[]
    200 text/csv: string
    200 application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    4XX application/problem+json: Problem
  GET /api/v1/requests/:
    query author: string
    query from: string
    query limit: integer
    query offset: integer
    query plan: string
    query pool: string
    query priority: string
    query status: string
    query team: string
    query to: string
    200 application/json: PaginatedRequestList
    4XX application/problem+json: Problem
  POST /api/v1/requests/:
    header Idempotency-Key: string
    body application/json: Filing
    201 application/json: Request
    4XX application/problem+json: Problem
  GET /api/v1/requests/{id}/:
    200 application/json: Request
    4XX application/problem+json: Problem
  PUT /api/v1/requests/{id}/:
    header If-Match: string
    body application/json: Filing
    200 application/json: Request
    4XX application/problem+json: Problem
  PATCH /api/v1/requests/{id}/:
    header If-Match: string
    body application/json: FilingChanges
    200 application/json: Request
    4XX application/problem+json: Problem
  DELETE /api/v1/requests/{id}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
  POST /api/v1/requests/{id}/amend/:
    header Idempotency-Key: string
    body application/json: Filing
    200 application/json: Request
    4XX application/problem+json: Problem
  POST /api/v1/requests/{id}/approve/:
    header Idempotency-Key: string
    body application/json: Approval
    200 application/json: Request
    4XX application/problem+json: Problem
  POST /api/v1/requests/{id}/cancel/:
    header Idempotency-Key: string
    body application/json: Reason
    200 application/json: Request
    4XX application/problem+json: Problem
  GET /api/v1/requests/{id}/check/:
    query end: string
    query gpus: integer string
    query start: string
    200 application/json: RequestCheck
    4XX application/problem+json: Problem
  POST /api/v1/requests/{id}/reject/:
    header Idempotency-Key: string
    body application/json: Reason
    200 application/json: Request
    4XX application/problem+json: Problem
  POST /api/v1/requests/{id}/release/:
    header Idempotency-Key: string
    body application/json: Reason
    200 application/json: Request
    4XX application/problem+json: Problem
  POST /api/v1/requests/{id}/send-back/:
    header Idempotency-Key: string
    body application/json: Reason
    200 application/json: Request
    4XX application/problem+json: Problem
  POST /api/v1/requests/{id}/submit/:
    header Idempotency-Key: string
    body application/json: Reason
    200 application/json: Request
    4XX application/problem+json: Problem
  POST /api/v1/requests/{id}/withdraw/:
    header Idempotency-Key: string
    body application/json: Reason
    200 application/json: Request
    4XX application/problem+json: Problem
  GET /api/v1/runs/:
    query cluster: string
    query kind: string
    query limit: integer
    query offset: integer
    200 application/json: PaginatedMeasuredRunList
    4XX application/problem+json: Problem
  GET /api/v1/runs/{id}/:
    200 application/json: MeasuredRun
    4XX application/problem+json: Problem
  DELETE /api/v1/runs/{id}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
  GET /api/v1/scenarios/:
    query archived: =false =true
    query author: string
    query kind: string
    query limit: integer
    query offset: integer
    query search: string
    query status: string
    query tag: string
    query team: string
    200 application/json: PaginatedScenarioList
    4XX application/problem+json: Problem
  POST /api/v1/scenarios/:
    header Idempotency-Key: string
    body application/json: ScenarioFields
    201 application/json: Scenario
    4XX application/problem+json: Problem
  GET /api/v1/scenarios/{id}/:
    200 application/json: Scenario
    4XX application/problem+json: Problem
  PUT /api/v1/scenarios/{id}/:
    header If-Match: string
    body application/json: ScenarioFields
    200 application/json: Scenario
    4XX application/problem+json: Problem
  PATCH /api/v1/scenarios/{id}/:
    header If-Match: string
    body application/json: ScenarioFieldsChanges
    200 application/json: Scenario
    4XX application/problem+json: Problem
  DELETE /api/v1/scenarios/{id}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
  POST /api/v1/scenarios/{id}/clone/:
    header Idempotency-Key: string
    body application/json: CopyFields
    201 application/json: Scenario
    4XX application/problem+json: Problem
  GET /api/v1/scenarios/{id}/options/:
    query contingency: number
    query end: string
    query runs: integer
    query start: string
    200 application/json: CapacityOptions
    4XX application/problem+json: Problem
  POST /api/v1/scenarios/{id}/rerun/:
    header Idempotency-Key: string
    200 application/json: Scenario
    4XX application/problem+json: Problem
  GET /api/v1/sweeps/:
    query author: string
    query kind: string
    query limit: integer
    query offset: integer
    query scenario: string
    query status: string
    query team: string
    200 application/json: PaginatedListedSweepList
    4XX application/problem+json: Problem
  POST /api/v1/sweeps/:
    header Idempotency-Key: string
    body application/json: SweepFields
    201 application/json: Sweep
    4XX application/problem+json: Problem
  GET /api/v1/sweeps/{id}/:
    200 application/json: Sweep
    4XX application/problem+json: Problem
  DELETE /api/v1/sweeps/{id}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
  POST /api/v1/sweeps/{id}/cancel/:
    header Idempotency-Key: string
    200 application/json: Sweep
    4XX application/problem+json: Problem
  GET /api/v1/sweeps/{id}/points/:
    query format: =csv =json =xlsx
    query on_frontier: boolean
    200 application/json: object[]
    200 text/csv: string
    200 application/vnd.openxmlformats-officedocument.spreadsheetml.sheet: string
    4XX application/problem+json: Problem
  POST /api/v1/sweeps/{id}/points/{point}/save/:
    header Idempotency-Key: string
    body application/json: CopyFields
    201 application/json: Scenario
    4XX application/problem+json: Problem
  GET /api/v1/teams/:
    query limit: integer
    query offset: integer
    200 application/json: PaginatedTeamList
    4XX application/problem+json: Problem
  POST /api/v1/teams/:
    header Idempotency-Key: string
    body application/json: TeamFields
    201 application/json: Team
    4XX application/problem+json: Problem
  GET /api/v1/teams/{slug}/:
    200 application/json: Team
    4XX application/problem+json: Problem
  PUT /api/v1/teams/{slug}/:
    header If-Match: string
    body application/json: TeamFields
    200 application/json: Team
    4XX application/problem+json: Problem
  PATCH /api/v1/teams/{slug}/:
    header If-Match: string
    body application/json: TeamFieldsChanges
    200 application/json: Team
    4XX application/problem+json: Problem
  DELETE /api/v1/teams/{slug}/:
    header If-Match: string
    204 empty: any
    4XX application/problem+json: Problem
schemas:
  Accelerator:
    sources: string
    as_of: string null
    notes: string
    key: required string
    name: string
    vendor: string
    year: integer string null
    family: =volta =ampere =ada =hopper =blackwell =cdna =gaudi =tpu =other
    memory_gb: required number string
    memory_mib_reported: integer string null
    memory_bandwidth_gb_s: required number string
    fp32_tflops: number string null
    tf32_tflops: number string null
    fp16_tflops: number string null
    bf16_tflops: number string null
    fp8_tflops: number string null
    int8_tops: number string null
    fp4_tflops: number string null
    structured_sparsity: boolean
    compute_units: integer string null
    l2_mb: number string null
    tdp_w: number string null
    scale_up_link: string
    scale_up_topology: =switch =mesh =torus =pcie
    scale_up_gb_s_per_direction: number string null
    scale_up_domain: integer string null
    usual_gpus_per_node: integer string null
    usual_node_network_gbit_per_gpu: number string null
    measured_max_bf16_tflops: number string null
  AcceleratorChanges:
    sources: string
    as_of: string null
    notes: string
    key: string
    name: string
    vendor: string
    year: integer string null
    family: =volta =ampere =ada =hopper =blackwell =cdna =gaudi =tpu =other
    memory_gb: number string
    memory_mib_reported: integer string null
    memory_bandwidth_gb_s: number string
    fp32_tflops: number string null
    tf32_tflops: number string null
    fp16_tflops: number string null
    bf16_tflops: number string null
    fp8_tflops: number string null
    int8_tops: number string null
    fp4_tflops: number string null
    structured_sparsity: boolean
    compute_units: integer string null
    l2_mb: number string null
    tdp_w: number string null
    scale_up_link: string
    scale_up_topology: =switch =mesh =torus =pcie
    scale_up_gb_s_per_direction: number string null
    scale_up_domain: integer string null
    usual_gpus_per_node: integer string null
    usual_node_network_gbit_per_gpu: number string null
    measured_max_bf16_tflops: number string null
  AcceleratorEntry:
    key: required string
    name: string
    vendor: string
    year: integer null
    family: required string
    memory_gb: required number
    memory_mib_reported: integer null
    memory_bandwidth_gb_s: required number
    fp32_tflops: number null
    tf32_tflops: number null
    fp16_tflops: number null
    bf16_tflops: number null
    fp8_tflops: number null
    int8_tops: number null
    fp4_tflops: number null
    structured_sparsity: required boolean
    compute_units: integer null
    l2_mb: number null
    tdp_w: number null
    scale_up_link: string
    scale_up_topology: required string
    scale_up_gb_s_per_direction: number null
    scale_up_domain: integer null
    usual_gpus_per_node: integer null
    usual_node_network_gbit_per_gpu: number null
    measured_max_bf16_tflops: number null
    warnings: required string[]
    sources: string
    as_of: string null
    notes: string
    is_builtin: boolean
    updated_at: required string
  Approval:
    reason: string
    gpus: integer string null
    start: string integer null
    end: string integer null
  BetterShape:
    m: required integer
    n: required integer
    k: required integer
    tiles: required integer
    waves: required integer
    time_us: required number
  Booking:
    gpus: required integer
    start: required string
    end: string null
    granted_end: string null
    phase: required =scheduled =active =ended =void
  BookingImport:
    dry_run: required boolean
    added: required integer
    unchanged: required integer
    added_gpu_hours: required number
    warnings: required string[]
  BudgetPeriod:
    start: required string
    end: required string
    budget_gpu_hours: required number
    booked_gpu_hours: required number
    asked_gpu_hours: required number
    left_gpu_hours: required number
  Calibration:
    id: required integer
    cluster: required string
    version: required integer
    active: boolean
    status: required =queued =running =done =failed =cancelled
    progress: required number
    error: required string
    author: required string null
    created_at: required string
    finished_at: required string null
    cost_model_version: required string
    result: required FitReport null
  CalibrationFacts:
    cluster: required string
    version: required integer
    runs: required integer
    evidence_share: required number
  CapacityOption:
    pool: required string
    accelerator: required string
    gpus: required integer
    start: required string
    end: required string
    days: required number
    days_range: required Range
    gpu_hours: required number
    cost_usd: required number null
    request: required object
  CapacityOptions:
    soonest: required CapacityOption[]
    cheapest: required CapacityOption[]
    unavailable: required string{}
  CatalogImport:
    dry_run: required boolean
    added: required integer
    changed: required integer
    unchanged: required integer
    changes: required EntryChange[]
    warnings: required string[]
  ChainResult:
    kind: required string
    ranges: required Range{}
    assumptions: required string[]
    warnings: required string[]
    best_order: required string
    best_multiplications: required integer
    worst_order: required string
    worst_multiplications: required integer
  ChainSpec:
    kind: required =chain
    dims: required integer[] string[]
  ClearedUsage:
    removed_gpu_hours: required number
  Cluster:
    sources: string
    as_of: string null
    notes: string
    key: required string
    name: string
    accelerator: required string
    gpus_per_node: required integer string
    node_network_gbit_per_gpu: required number string
    price: string null
  ClusterChanges:
    sources: string
    as_of: string null
    notes: string
    key: string
    name: string
    accelerator: string
    gpus_per_node: integer string
    node_network_gbit_per_gpu: number string
    price: string null
  ClusterEntry:
    key: required string
    name: string
    accelerator: required string
    gpus_per_node: required integer
    node_network_gbit_per_gpu: required number
    price: string null
    warnings: required string[]
    sources: string
    as_of: string null
    notes: string
    is_builtin: boolean
    updated_at: required string
  CollectiveResult:
    kind: required string
    ranges: required Range{}
    assumptions: required string[]
    warnings: required string[]
    collective: required string
    gpus: required integer
    message_bytes: required integer
    hardware: required HardwareFacts
    calibration: required CalibrationFacts null
    time_us: required number
    latency_us: required number
    sent_bytes_per_gpu: required number
    bus_gb_s: required number null
  CollectiveSpec:
    kind: required =collective
    hardware: required string InlineHardware
    collective: required =all_reduce =all_gather =reduce_scatter =all_to_all =send_recv
    gpus: required integer string
    message_bytes: required integer string
  CopyFields:
    name: string null
  CurvePoint:
    batch: required integer
    decode_step_ms: required number
    roofline_step_ms: required number
    output_tokens_per_s: required number
    fits: required boolean
  Datasheet:
    sources: string
    as_of: string null
    notes: string
    key: string
    name: string
    vendor: string
    year: integer string null
    family: =volta =ampere =ada =hopper =blackwell =cdna =gaudi =tpu =other
    memory_gb: required number string
    memory_mib_reported: integer string null
    memory_bandwidth_gb_s: required number string
    fp32_tflops: number string null
    tf32_tflops: number string null
    fp16_tflops: number string null
    bf16_tflops: number string null
    fp8_tflops: number string null
    int8_tops: number string null
    fp4_tflops: number string null
    structured_sparsity: boolean
    compute_units: integer string null
    l2_mb: number string null
    tdp_w: number string null
    scale_up_link: string
    scale_up_topology: =switch =mesh =torus =pcie
    scale_up_gb_s_per_direction: number string null
    scale_up_domain: integer string null
    usual_gpus_per_node: integer string null
    usual_node_network_gbit_per_gpu: number string null
    measured_max_bf16_tflops: number string null
  DecodeRoofline:
    decode_step_ms: required number
    critical_batch: required number
  EntryChange:
    table: required string
    key: required string
    action: required =add =change
    fields: required FieldChange[]
  Event:
    at: string
    actor: required string
    action: required string
    from_status: string
    to_status: required string
    reason: string
    note: string
  FeedUrl:
    url: required string
  FieldChange:
    field: required string
    before: required string number boolean null
    after: required string number boolean null
  FigureError:
    kind: required =collective =training =inference
    figure: required string
    runs: required integer
    before: required number
    after: required number
  Filing:
    plan: integer string null
    team: string null
    pool: string null
    gpus: integer string null
    start: string integer null
    end: string integer null
    purpose: string
    priority: =low =normal =high =urgent
    runs: integer string
    contingency: number string
    kind: =training =inference null
    submit: boolean
    replan: boolean
  FilingChanges:
    plan: integer string null
    team: string null
    pool: string null
    gpus: integer string null
    start: string integer null
    end: string integer null
    purpose: string
    priority: =low =normal =high =urgent
    runs: integer string
    contingency: number string
    kind: =training =inference null
    submit: boolean
    replan: boolean
  FitReport:
    errors: required FigureError[]
    factors: required number{}{}
    runs: required RunError[]
    warnings: required string[]
  ForecastMonth:
    month: required integer
    requests_per_s: required number
    gpus: required integer
    gpus_by_period: required integer[]
    utilization: required number
    cost_usd: required number null
    autoscaled_utilization: required number
    autoscaled_cost_usd: required number null
  FreeWindow:
    start: required string
    end: required string null
  GridSteps:
    first: required integer number string
    last: required integer number string
    step: integer number string null
    factor: integer number string null
  HardwareFacts:
    name: required string
    accelerator: required string
    memory_gib: required number
    gpus_per_node: required integer
    node_network_gbit_per_gpu: required number
    usd_per_gpu_hour: required number null
    price: required string null
    price_as_of: required string null
  Headroom:
    bursts: boolean
    burst_ratio: number string
    lost_replica: boolean
  HeldGpus:
    request: required integer
    team: required string
    gpus: required integer
    start: required string
    end: required string null
  ImportedModel:
    key: required string
    name: required string
    action: required =added =changed =unchanged
    dry_run: required boolean
    counts: required integer{}
    changes: required ModelFieldChange[]
    assumptions: required string[]
  InferenceResult:
    kind: required string
    ranges: required Range{}
    assumptions: required string[]
    warnings: required string[]
    gpus: required integer
    replicas: required integer
    layout: required ServingLayoutFields
    ttft_ms: required number
    tpot_ms: required number null
    ttft_percentile_ms: required number null
    tpot_percentile_ms: required number null
    utilization: required number null
    output_tokens_per_s: required number
    requests_per_s: required number
    usd_per_hour: required number null
    usd_per_million_output_tokens: required number null
    model: required ModelFacts
    hardware: required HardwareFacts
    calibration: required CalibrationFacts null
    input_tokens: required integer
    output_tokens: required integer
    precision: required string{}
    fits: required boolean
    meets_target: required boolean null
    percentile: required number null
    gpus_breakdown: required integer{} null
    reason: required string null
    would_fit: required ServingOption null
    memory_gib: required number
    memory_breakdown_gib: required number{}
    kv_bytes_per_token_per_gpu: required number
    max_concurrency: required integer
    decode_batch: required number
    decode_step_breakdown_ms: required number{}
    prefill_ms: required number
    prefill_share: required number
    mfu: required number
    mbu: required number
    bottleneck: required string
    roofline: required DecodeRoofline
    curve: required CurvePoint[]
    alternatives: required ServingOption[]
    frontier: required ServingOption[]
    separate_pools: required SeparatePools null
    forecast: required ForecastMonth[]
    hardware_ranking: required RankedHardware[]
    launch_command: required string
  InferenceSpec:
    kind: required =inference
    model: required string InlineModel
    hardware: required string InlineHardware
    input_tokens: required integer string
    output_tokens: required integer string
    precision: string ServingPrecision
    gpus: integer string null
    load: Load
    stack: string ServingStack
    layout: ServingLayout
    slo: Slo null
    prefix_cache_hit_rate: number string
    headroom: Headroom
    traffic: Traffic null
    compare_hardware: string[] InlineHardware[] null
  InlineHardware:
    accelerator: required string Datasheet
    gpus_per_node: integer string null
    node_network_gbit_per_gpu: number string null
    price: string null
    usd_per_gpu_hour: number string null
  InlineModel:
    hf_config: object null
    shape: Shape null
    params: integer string null
  Launch:
    framework: required =megatron =fsdp
    megatron_args: required string null
    fsdp_settings: required object null
  ListedCalibration:
    id: required integer
    cluster: required string
    version: required integer
    active: boolean
    status: required =queued =running =done =failed =cancelled
    progress: required number
    error: required string
    author: required string null
    created_at: required string
    finished_at: required string null
    cost_model_version: required string
  ListedPlan:
    id: required integer
    scenario: required integer
    kind: required string
    status: required =queued =running =done =failed =cancelled
    progress: required number
    error: required string
    created_at: required string
    finished_at: required string null
    schema_version: required integer
    cost_model_version: required string
  ListedSweep:
    id: required integer
    name: required string
    scenario: integer null
    kind: required string
    team: required string null
    author: required string
    status: required =queued =running =done =failed =cancelled
    progress: required number
    error: required string
    points_total: required integer
    points_done: required integer
    points_failed: required integer
    created_at: required string
    finished_at: required string null
    schema_version: required integer
  Load:
    batch: integer string null
    concurrency: integer string null
    saturated: =True null
    requests_per_s: number string null
  MatmulResult:
    kind: required string
    ranges: required Range{}
    assumptions: required string[]
    warnings: required string[]
    m: required integer
    n: required integer
    k: required integer
    gpus: required integer
    precision: required string
    hardware: required HardwareFacts
    flops: required number
    flops_per_gpu: required number
    bytes: required number
    network_bytes_per_gpu: required number
    intensity: required number
    peak_tflops: required number
    ridge_point: required number
    bound: required =compute =memory =network
    math_us: required number
    memory_us: required number
    network_us: required number
    roofline_us: required number
    roofline_tflops: required number
    no_overlap_us: required number
    time_us: required number
    tile: required integer[]
    tiles: required integer
    waves: required integer
    tile_work_ratio: required number
    critical_m: required number null
    critical_k: required number null
    critical_square: required number
    better_shapes: required BetterShape[]
    achieved_tflops: required number null
    achieved_gb_s: required number null
    share_of_peak: required number null
  MatmulSpec:
    kind: required =matmul
    hardware: required string InlineHardware
    m: required integer string
    n: required integer string
    k: required integer string
    precision: =fp32 =tf32 =bf16 =fp16 =fp8 =int8 =fp4 =int4
    output_precision: =fp32 =tf32 =bf16 =fp16 =fp8 =int8 =fp4 =int4 null
    sparse: boolean
    tile: integer[] string[] null
    gpus: integer string
    measured_us: number string null
  MeasuredRun:
    id: required integer
    cluster: required string
    kind: required string
    description: required string
    measured: required number{}
    spec: required object
    file: string
    author: required string null
    created_at: required string
  ModelConfig:
    sources: string
    as_of: string null
    notes: string
    key: required string
    name: string
    hf_config: required object
  ModelConfigChanges:
    sources: string
    as_of: string null
    notes: string
    key: string
    name: string
    hf_config: object
  ModelEntry:
    key: required string
    name: string
    hf_config: required any
    params_total: required integer
    params_active: required integer
    params_embedding: required integer
    kv_bytes_per_token: required integer
    author: required string null
    sources: string
    as_of: string null
    notes: string
    is_builtin: boolean
    updated_at: required string
  ModelFacts:
    name: required string
    params_total: required integer
    params_active: required integer
  ModelFieldChange:
    field: required string
    before: required any
    after: required any
  ModelImport:
    hf_id: string null
    hf_config: object null
    key: string null
    name: string null
  ModelResult:
    kind: required string
    ranges: required Range{}
    assumptions: required string[]
    warnings: required string[]
    name: required string
    layers: required integer
    hidden: required integer
    seq_len: required integer
    params_total: required integer
    params_active: required integer
    params_embedding: required integer
    kv_bytes_per_token: required integer
    kv_bytes: required integer
    index_bytes_per_token: required integer
    state_values: required integer
    state_bytes: required integer
    forward_flops: required number
    forward_flops_causal: required number
    forward_flops_matmuls: required number
    attention_ratio: required number
    attention_ratio_rule: required number
    attention_crossover_tokens: required number null
  ModelSpec:
    kind: required =model
    model: required string InlineModel
    seq_len: integer string null
  Napkin:
    mfu: required number
    days: required number
    gpu_hours: required number
  PaginatedAcceleratorEntryList:
    count: required integer
    next: required string null
    previous: required string null
    results: required AcceleratorEntry[]
  PaginatedClusterEntryList:
    count: required integer
    next: required string null
    previous: required string null
    results: required ClusterEntry[]
  PaginatedListedCalibrationList:
    count: required integer
    next: required string null
    previous: required string null
    results: required ListedCalibration[]
  PaginatedListedPlanList:
    count: required integer
    next: required string null
    previous: required string null
    results: required ListedPlan[]
  PaginatedListedSweepList:
    count: required integer
    next: required string null
    previous: required string null
    results: required ListedSweep[]
  PaginatedMeasuredRunList:
    count: required integer
    next: required string null
    previous: required string null
    results: required MeasuredRun[]
  PaginatedModelEntryList:
    count: required integer
    next: required string null
    previous: required string null
    results: required ModelEntry[]
  PaginatedPoolList:
    count: required integer
    next: required string null
    previous: required string null
    results: required Pool[]
  PaginatedPriceEntryList:
    count: required integer
    next: required string null
    previous: required string null
    results: required PriceEntry[]
  PaginatedReplayList:
    count: required integer
    next: required string null
    previous: required string null
    results: required Replay[]
  PaginatedRequestList:
    count: required integer
    next: required string null
    previous: required string null
    results: required Request[]
  PaginatedScenarioList:
    count: required integer
    next: required string null
    previous: required string null
    results: required Scenario[]
  PaginatedTeamList:
    count: required integer
    next: required string null
    previous: required string null
    results: required Team[]
  Plan:
    id: required integer
    scenario: required integer
    kind: required string
    status: required =queued =running =done =failed =cancelled
    progress: required number
    error: required string
    created_at: required string
    finished_at: required string null
    schema_version: required integer
    cost_model_version: required string
    result: required TrainingResult InferenceResult ModelResult MatmulResult ChainResult CollectiveResult PrecisionResult
      null
    spec: required object
    catalog: required object
  PlanStatus:
    id: required integer
    status: required =queued =running =done =failed =cancelled
  Pool:
    slug: required string
    name: required string
    accelerator: required string
    gpus: required integer
    gpus_per_node: required integer
    node_network_gbit_per_gpu: required number
    price: string null
    usd_per_gpu_hour: number null
    partitions: required string[]
    size_changes: required SizeChange[]
    updated_at: required string
  PoolFields:
    slug: required string
    name: required string
    accelerator: required string
    gpus: required integer string
    gpus_per_node: integer string null
    node_network_gbit_per_gpu: number string null
    price: string null
    usd_per_gpu_hour: number string null
    partitions: string[]
    size_changes: SizeChangeFields[]
  PoolFieldsChanges:
    slug: string
    name: string
    accelerator: string
    gpus: integer string
    gpus_per_node: integer string null
    node_network_gbit_per_gpu: number string null
    price: string null
    usd_per_gpu_hour: number string null
    partitions: string[]
    size_changes: SizeChangeFields[]
  PrecisionResult:
    kind: required string
    ranges: required Range{}
    assumptions: required string[]
    warnings: required string[]
    precision: required string
    values: required number[]
    converted: required number[] null[]
    running_sum: required number[] null[]
    sum: required number null
    reference_sum: required number null
    overflows: required integer
    underflows: required integer
    largest: required number
    smallest_normal: required number
    smallest_subnormal: required number
    epsilon: required number
  PrecisionSpec:
    kind: required =precision
    values: required number[] string[]
    precision: =fp32 =tf32 =bf16 =fp16 =fp8 =fp8_e5m2 =fp4
  Price:
    sources: string
    as_of: string null
    notes: string
    key: required string
    accelerator: required string
    usd_per_gpu_hour: number string null
    basis: =on_demand =spot =reserved =owned
    provider: string
    instance_type: string
    region: string
    purchase_usd_per_gpu: number string null
    lifetime_years: number string null
    power_w_per_gpu: number string null
    usd_per_kwh: number string null
    upkeep_usd_per_gpu_year: number string null
    utilization: number string null
  PriceChanges:
    sources: string
    as_of: string null
    notes: string
    key: string
    accelerator: string
    usd_per_gpu_hour: number string null
    basis: =on_demand =spot =reserved =owned
    provider: string
    instance_type: string
    region: string
    purchase_usd_per_gpu: number string null
    lifetime_years: number string null
    power_w_per_gpu: number string null
    usd_per_kwh: number string null
    upkeep_usd_per_gpu_year: number string null
    utilization: number string null
  PriceEntry:
    key: required string
    accelerator: required string
    usd_per_gpu_hour: number null
    basis: required string
    provider: string
    instance_type: string
    region: string
    purchase_usd_per_gpu: number null
    lifetime_years: number null
    power_w_per_gpu: number null
    usd_per_kwh: number null
    upkeep_usd_per_gpu_year: number null
    utilization: number null
    effective_usd_per_gpu_hour: required number
    warnings: required string[]
    sources: string
    as_of: string null
    notes: string
    is_builtin: boolean
    updated_at: required string
  Problem:
    type: required string
    title: required string
    status: required integer
    detail: required string
    errors: required Problem.errors[]
  Problem.errors:
    field: required string
    message: required string
  Range:
    low: required number
    high: required number
  RankedHardware:
    hardware: required HardwareFacts
    gpus: required integer
    feasible: required boolean
    cost_usd: required number null
    days: required number null
    ttft_ms: required number null
    tpot_ms: required number null
  Reason:
    reason: string
  RecordedRun:
    id: required integer null
    new: required boolean
    kind: required string
    description: required string
    measured: required number{}
    predicted: required number{}
  RecordedRuns:
    cluster: required string
    dry_run: required boolean
    added: required integer
    unchanged: required integer
    runs: required RecordedRun[]
    warnings: required string[]
  Reliability:
    failures_per_gpu_day: number string
    restart_s: number string
    checkpoint_s: number string null
    checkpoint_interval_s: number string null
    repair_days: number string
    spare_nodes: integer string null
  Replay:
    id: required integer
    plan: required integer
    status: required =queued =running =done =failed =cancelled
    progress: required number
    error: required string
    created_at: required string
    finished_at: required string null
    cost_model_version: required string
    result: required ReplayResult null
  ReplayResult:
    kind: required string
    ranges: required Range{}
    assumptions: required string[]
    warnings: required string[]
    model: required ModelFacts
    hardware: required HardwareFacts
    calibration: required CalibrationFacts null
    requests: required integer
    duration_s: required number
    requests_per_s: required number
    mean_input_tokens: required number
    mean_output_tokens: required number
    layout: required ServingLayoutFields
    gpus: required integer
    replicas: required integer
    usd_per_hour: required number null
    ttft_ms: required number{}
    tpot_ms: required number{}
    slo_attainment: required number
    meets_target: required boolean
    reason: required string null
    replicas_needed: required integer null
    gpus_needed: required integer null
  Request:
    id: required integer
    status: =draft =submitted =changes_requested =approved =rejected =withdrawn =cancelled =amended
    team: required string
    pool: required string
    author: required string
    plan: integer null
    kind: required string
    purpose: string
    priority: =low =normal =high =urgent
    gpus: required integer
    start: required string
    end: string null
    runs: integer
    contingency: number
    amends: required integer null
    verdict: required string
    summary: required string
    booking: required Booking null
    events: required Event[]
    created_at: required string
    updated_at: required string
  RequestCheck:
    verdict: required =unchecked =does_not_fit =too_little =tight =matches =too_much
    summary: required string
    fits: required boolean null
    asked_over_needed: required number null
    planned_gpu_hours: required number null
    planned_gpu_hours_range: required Range null
    planned_days: required number null
    planned_mfu: required number null
    implied_mfu: required number null
    needed_gpus: required integer null
    needed_gpus_range: required Range null
    meets_slo: required boolean null
    warnings: required string[]
    gpus: required integer
    start: required string
    end: required string null
    asked_gpu_hours: required number null
    cost_usd: required number null
    usd_per_hour: required number null
    budget: required BudgetPeriod[]
    track_record: required TrackRecord
    room: required Room
    competing: required HeldGpus[]
    concerns: required string[]
  Room:
    free_gpus: required integer
    shortfall_gpus: required integer
    short_from: required string null
    in_the_way: required HeldGpus[]
    earliest_fit: required FreeWindow null
  RunError:
    runs: required integer[]
    kind: required =collective =training =inference
    figure: required string
    measured: required number
    before: required number
    left_out: required number
    fitted: required number
  Scenario:
    id: required integer
    name: required string
    kind: required string
    team: required string null
    author: required string
    tags: required string[]
    archived: boolean
    plan: required PlanStatus
    spec: required object
    schema_version: required integer
    created_at: required string
    updated_at: required string
  ScenarioFields:
    name: required string
    spec: required TrainingSpec InferenceSpec ModelSpec MatmulSpec ChainSpec CollectiveSpec PrecisionSpec
    team: string null
    tags: string[] null
    archived: boolean null
  ScenarioFieldsChanges:
    name: string
    spec: TrainingSpec InferenceSpec ModelSpec MatmulSpec ChainSpec CollectiveSpec PrecisionSpec
    team: string null
    tags: string[] null
    archived: boolean null
  SeparatePools:
    gpus: required integer
    usd_per_hour: required number null
    prefill: required ServingPool
    decode: required ServingPool
    ttft_percentile_ms: required number
    tpot_percentile_ms: required number
    kv_transfer_ms: required number
  ServingLayout:
    tp: integer string null
    pp: integer string null
    ep: integer string null
  ServingLayoutFields:
    tp: required integer
    pp: required integer
    ep: required integer
  ServingOption:
    gpus: required integer
    replicas: required integer
    layout: required ServingLayoutFields
    ttft_ms: required number
    tpot_ms: required number null
    ttft_percentile_ms: required number null
    tpot_percentile_ms: required number null
    utilization: required number null
    output_tokens_per_s: required number
    requests_per_s: required number
    usd_per_hour: required number null
    usd_per_million_output_tokens: required number null
  ServingPool:
    gpus: required integer
    layout: required ServingLayoutFields
  ServingPrecision:
    weights: =fp32 =tf32 =bf16 =fp16 =fp8 =int8 =fp4 =int4 null
    activations: =fp32 =tf32 =bf16 =fp16 =fp8 =int8 =fp4 =int4 null
    kv: =fp32 =tf32 =bf16 =fp16 =fp8 =int8 =fp4 =int4 null
  ServingStack:
    name: =vllm =sglang =trtllm =other
    year: integer string null
    flash_attention: boolean
  Shape:
    layers: required integer string
    hidden: required integer string
    heads: required integer string
    kv_heads: integer string null
    head_dim: integer string null
    intermediate: integer string null
    gated: boolean
    vocab: integer string
    tied: boolean
    window: integer string null
    experts: integer string null
    experts_per_token: integer string
  SizeChange:
    gpus: required integer
    start: required string
    end: string null
    reason: string
  SizeChangeFields:
    gpus: required integer string
    start: required string integer
    end: string integer null
    reason: string
  Slo:
    ttft_ms: number string null
    tpot_ms: number string null
    percentile: number string
  Sweep:
    id: required integer
    name: required string
    scenario: integer null
    kind: required string
    team: required string null
    author: required string
    status: required =queued =running =done =failed =cancelled
    progress: required number
    error: required string
    points_total: required integer
    points_done: required integer
    points_failed: required integer
    created_at: required string
    finished_at: required string null
    schema_version: required integer
    vary: required any[]{}
    spec: required object
  SweepFields:
    scenario: required integer string
    vary: required any[]{} GridSteps{}
    name: string null
  Team:
    slug: required string
    name: required string
    members: required string[]
    account: string
    budget_gpu_hours: number null
    budget_period: =month =quarter =year
    updated_at: required string
  TeamFields:
    slug: required string
    name: required string
    members: string[]
    account: string
    budget_gpu_hours: number string null
    budget_period: =month =quarter =year
  TeamFieldsChanges:
    slug: string
    name: string
    members: string[]
    account: string
    budget_gpu_hours: number string null
    budget_period: =month =quarter =year
  TrackRecord:
    booked_gpu_hours: required number
    used_gpu_hours: required number
    used_share: required number null
  Traffic:
    daily_profile: number[] string[]
    monthly_growth: number string
    months: integer string
  TrainingLayout:
    tp: integer string null
    pp: integer string null
    vpp: integer string null
    cp: integer string null
    ep: integer string null
    micro_batch: integer string null
    zero_stage: integer string null
    zero_group: integer string null
    sequence_parallel: boolean null
    recompute: =none =selective =full null
  TrainingLayoutFields:
    tp: required integer
    pp: required integer
    vpp: required integer
    cp: required integer
    ep: required integer
    micro_batch: required integer
    zero_stage: required integer
    zero_group: required integer null
    sequence_parallel: required boolean
    recompute: required =none =selective =full
  TrainingOption:
    gpus: required integer
    layout: required TrainingLayoutFields
    data_parallel: required integer
    memory_gib: required number
    step_time_s: required number
    tokens_per_s_per_gpu: required number
    days: required number
    gpu_hours: required number
    cost_usd: required number null
  TrainingResult:
    kind: required string
    ranges: required Range{}
    assumptions: required string[]
    warnings: required string[]
    gpus: required integer
    layout: required TrainingLayoutFields
    data_parallel: required integer
    memory_gib: required number
    step_time_s: required number
    tokens_per_s_per_gpu: required number
    days: required number
    gpu_hours: required number
    cost_usd: required number null
    model: required ModelFacts
    hardware: required HardwareFacts
    calibration: required CalibrationFacts null
    tokens: required integer
    seq_len: required integer
    global_batch: required integer
    precision: required string
    method: required string
    fits: required boolean
    meets_target: required boolean null
    reason: required string null
    would_fit: required TrainingOption null
    mfu: required number
    mfu_full_square: required number
    goodput: required number
    checkpoint_interval_s: required number
    expected_failures: required number
    spare_gpus: required integer
    spare_cost_usd: required number null
    energy_mwh: required number null
    flops_6nd: required number
    flops_total: required number
    attention_ratio: required number
    attention_ratio_rule: required number
    bottleneck: required string
    days_breakdown: required number{}
    memory_breakdown_gib: required number{}
    traffic_bytes_per_step_per_gpu: required number{}
    napkin: required Napkin
    alternatives: required TrainingOption[]
    frontier: required TrainingOption[]
    gpus_at_slow_end: required integer null
    launch: required Launch
    hardware_ranking: required RankedHardware[]
  TrainingSpec:
    kind: required =training
    model: required string InlineModel
    hardware: required string InlineHardware
    tokens: required integer string
    seq_len: integer string null
    global_batch: integer string null
    precision: =fp32 =tf32 =bf16 =fp16 =fp8 =fp4
    method: =full =lora =qlora
    lora_rank: integer string
    gpus: integer string null
    deadline_days: number string null
    budget_usd: number string null
    assumed_mfu: number string
    stack: string TrainingStack
    layout: TrainingLayout
    reliability: Reliability
    compare_hardware: string[] InlineHardware[] null
  TrainingStack:
    name: =megatron =fsdp =deepspeed =jax =nanotron =other
    year: integer string null
    flash_attention: boolean null
  UsageImport:
    dry_run: required boolean
    gpu_hours: required number
    added_gpu_hours: required number
    jobs: required integer
    new_jobs: required integer
    changed_jobs: required integer
    gpu_hours_by_team: required number{}
    warnings: required string[]
examples:
  chain.yaml:
    spec:
      kind: chain
      dims: [10, 100, 5, 50]
    result:
      result: [kind, best_order, best_multiplications, worst_order, worst_multiplications, ranges, assumptions, warnings]
      result.ranges: []
  collective.yaml:
    spec:
      kind: collective
      hardware: dgx-h100
      collective: all_reduce
      gpus: 32
      message_bytes: 1GiB
    result:
      result: [kind, collective, gpus, message_bytes, hardware, 'calibration?', time_us, latency_us, sent_bytes_per_gpu,
        bus_gb_s, ranges, assumptions, warnings]
      result.hardware: [name, accelerator, memory_gib, gpus_per_node, node_network_gbit_per_gpu, usd_per_gpu_hour, price,
        price_as_of]
      result.ranges: [time_us]
      result.ranges.time_us: [low, high]
  fine-tune-qlora.yaml:
    spec:
      kind: training
      model: llama-3.1-70b
      hardware: h100-sxm
      method: qlora
      tokens: 50M
      seq_len: 2k
      gpus: 1
    result:
      result: [kind, gpus, layout, data_parallel, memory_gib, step_time_s, tokens_per_s_per_gpu, days, gpu_hours, cost_usd,
        model, hardware, 'calibration?', tokens, seq_len, global_batch, precision, method, fits, 'meets_target?', 'reason?',
        'would_fit?', mfu, mfu_full_square, goodput, checkpoint_interval_s, expected_failures, spare_gpus, spare_cost_usd,
        energy_mwh, flops_6nd, flops_total, attention_ratio, attention_ratio_rule, bottleneck, days_breakdown, memory_breakdown_gib,
        traffic_bytes_per_step_per_gpu, napkin, alternatives, frontier, 'gpus_at_slow_end?', launch, hardware_ranking,
        ranges, assumptions, warnings]
      result.layout: [tp, pp, vpp, cp, ep, micro_batch, zero_stage, 'zero_group?', sequence_parallel, recompute]
      result.model: [name, params_total, params_active]
      result.hardware: [name, accelerator, memory_gib, gpus_per_node, node_network_gbit_per_gpu, usd_per_gpu_hour, price,
        price_as_of]
      result.days_breakdown: [6nd_at_peak, exact_count, attention, kernels, host, recompute, tensor_traffic, context_traffic,
        expert_traffic, bubble, pipeline_traffic, data_traffic, optimizer, stragglers, failures]
      result.memory_breakdown_gib: [weights, gradients, optimizer, activations, workspace, runtime]
      result.traffic_bytes_per_step_per_gpu: [tensor, context, expert, pipeline, data]
      result.napkin: [mfu, days, gpu_hours]
      result.launch: [framework, megatron_args, 'fsdp_settings?']
      result.ranges: [tokens_per_s_per_gpu, mfu, step_time_s, days, gpu_hours, cost_usd, memory_gib]
      result.ranges.tokens_per_s_per_gpu: [low, high]
      result.ranges.mfu: [low, high]
      result.ranges.step_time_s: [low, high]
      result.ranges.days: [low, high]
      result.ranges.gpu_hours: [low, high]
      result.ranges.cost_usd: [low, high]
      result.ranges.memory_gib: [low, high]
  forecast-a-service.yaml:
    spec:
      kind: inference
      model: qwen3-32b
      hardware: h100-sxm
      compare_hardware: [h200-sxm, b200]
      precision:
        weights: fp8
        activations: fp8
        kv: fp8
      input_tokens: 4000
      output_tokens: 500
      prefix_cache_hit_rate: 0.5
      load:
        requests_per_s: 50
      slo:
        ttft_ms: 800
        tpot_ms: 40
      traffic:
        daily_profile: [1, 1, 3, 5, 4, 2]
        monthly_growth: 0.1
        months: 6
    result:
      result: [kind, gpus, replicas, layout, ttft_ms, tpot_ms, ttft_percentile_ms, tpot_percentile_ms, utilization, output_tokens_per_s,
        requests_per_s, usd_per_hour, usd_per_million_output_tokens, model, hardware, 'calibration?', input_tokens, output_tokens,
        precision, fits, meets_target, percentile, gpus_breakdown, 'reason?', 'would_fit?', memory_gib, memory_breakdown_gib,
        kv_bytes_per_token_per_gpu, max_concurrency, decode_batch, decode_step_breakdown_ms, prefill_ms, prefill_share,
        mfu, mbu, bottleneck, roofline, curve, alternatives, frontier, separate_pools, forecast, hardware_ranking, launch_command,
        ranges, assumptions, warnings]
      result.layout: [tp, pp, ep]
      result.model: [name, params_total, params_active]
      result.hardware: [name, accelerator, memory_gib, gpus_per_node, node_network_gbit_per_gpu, usd_per_gpu_hour, price,
        price_as_of]
      result.precision: [weights, activations, kv]
      result.gpus_breakdown: [load, bursts, lost_replica]
      result.memory_breakdown_gib: [weights, kv_cache, runtime]
      result.decode_step_breakdown_ms: [matmuls, attention, elementwise, traffic, host]
      result.roofline: [decode_step_ms, critical_batch]
      result.curve[]: [batch, decode_step_ms, roofline_step_ms, output_tokens_per_s, fits]
      result.alternatives[]: [gpus, replicas, layout, ttft_ms, tpot_ms, ttft_percentile_ms, tpot_percentile_ms, utilization,
        output_tokens_per_s, requests_per_s, usd_per_hour, usd_per_million_output_tokens]
      result.alternatives[].layout: [tp, pp, ep]
      result.frontier[]: [gpus, replicas, layout, ttft_ms, tpot_ms, ttft_percentile_ms, tpot_percentile_ms, utilization,
        output_tokens_per_s, requests_per_s, usd_per_hour, usd_per_million_output_tokens]
      result.frontier[].layout: [tp, pp, ep]
      result.separate_pools: [gpus, usd_per_hour, prefill, decode, ttft_percentile_ms, tpot_percentile_ms, kv_transfer_ms]
      result.separate_pools.prefill: [gpus, layout]
      result.separate_pools.prefill.layout: [tp, pp, ep]
      result.separate_pools.decode: [gpus, layout]
      result.separate_pools.decode.layout: [tp, pp, ep]
      result.forecast[]: [month, requests_per_s, gpus, gpus_by_period, utilization, cost_usd, autoscaled_utilization,
        autoscaled_cost_usd]
      result.hardware_ranking[]: [hardware, gpus, feasible, cost_usd, 'days?', ttft_ms, tpot_ms]
      result.hardware_ranking[].hardware: [name, accelerator, memory_gib, gpus_per_node, node_network_gbit_per_gpu, usd_per_gpu_hour,
        price, price_as_of]
      result.ranges: [ttft_ms, ttft_percentile_ms, tpot_ms, tpot_percentile_ms, gpus, usd_per_hour, usd_per_million_output_tokens]
      result.ranges.ttft_ms: [low, high]
      result.ranges.ttft_percentile_ms: [low, high]
      result.ranges.tpot_ms: [low, high]
      result.ranges.tpot_percentile_ms: [low, high]
      result.ranges.gpus: [low, high]
      result.ranges.usd_per_hour: [low, high]
      result.ranges.usd_per_million_output_tokens: [low, high]
  matmul.yaml:
    spec:
      kind: matmul
      hardware: a100-sxm-80gb
      precision: fp16
      m: 2304
      n: 1544
      k: 4096
      tile: [256, 128]
    result:
      result: [kind, m, n, k, gpus, precision, hardware, flops, flops_per_gpu, bytes, network_bytes_per_gpu, intensity,
        peak_tflops, ridge_point, bound, math_us, memory_us, network_us, roofline_us, roofline_tflops, no_overlap_us,
        time_us, tile, tiles, waves, tile_work_ratio, critical_m, 'critical_k?', critical_square, better_shapes, 'achieved_tflops?',
        'achieved_gb_s?', 'share_of_peak?', ranges, assumptions, warnings]
      result.hardware: [name, accelerator, memory_gib, gpus_per_node, node_network_gbit_per_gpu, usd_per_gpu_hour, price,
        price_as_of]
      result.better_shapes[]: [m, n, k, tiles, waves, time_us]
      result.ranges: [time_us]
      result.ranges.time_us: [low, high]
  model.yaml:
    spec:
      kind: model
      model: deepseek-v3
      seq_len: 32k
    result:
      result: [kind, name, layers, hidden, seq_len, params_total, params_active, params_embedding, kv_bytes_per_token,
        kv_bytes, index_bytes_per_token, state_values, state_bytes, forward_flops, forward_flops_causal, forward_flops_matmuls,
        attention_ratio, attention_ratio_rule, attention_crossover_tokens, ranges, assumptions, warnings]
      result.ranges: []
  precision.yaml:
    spec:
      kind: precision
      precision: fp16
      values: [1.0003, 1.0003, -1, -1]
    result:
      result: [kind, precision, values, converted, running_sum, sum, reference_sum, overflows, underflows, largest, smallest_normal,
        smallest_subnormal, epsilon, ranges, assumptions, warnings]
      result.ranges: []
  serve-70b.yaml:
    spec:
      kind: inference
      model: llama-3.1-70b
      hardware: h100-sxm
      precision: fp8
      input_tokens: 2000
      output_tokens: 300
      gpus: 8
      load:
        concurrency: 128
    result:
      result: [kind, gpus, replicas, layout, ttft_ms, tpot_ms, 'ttft_percentile_ms?', 'tpot_percentile_ms?', 'utilization?',
        output_tokens_per_s, requests_per_s, usd_per_hour, usd_per_million_output_tokens, model, hardware, 'calibration?',
        input_tokens, output_tokens, precision, fits, 'meets_target?', 'percentile?', 'gpus_breakdown?', 'reason?', 'would_fit?',
        memory_gib, memory_breakdown_gib, kv_bytes_per_token_per_gpu, max_concurrency, decode_batch, decode_step_breakdown_ms,
        prefill_ms, prefill_share, mfu, mbu, bottleneck, roofline, curve, alternatives, frontier, 'separate_pools?', forecast,
        hardware_ranking, launch_command, ranges, assumptions, warnings]
      result.layout: [tp, pp, ep]
      result.model: [name, params_total, params_active]
      result.hardware: [name, accelerator, memory_gib, gpus_per_node, node_network_gbit_per_gpu, usd_per_gpu_hour, price,
        price_as_of]
      result.precision: [weights, activations, kv]
      result.memory_breakdown_gib: [weights, kv_cache, runtime]
      result.decode_step_breakdown_ms: [matmuls, attention, elementwise, traffic, host]
      result.roofline: [decode_step_ms, critical_batch]
      result.curve[]: [batch, decode_step_ms, roofline_step_ms, output_tokens_per_s, fits]
      result.alternatives[]: [gpus, replicas, layout, ttft_ms, tpot_ms, 'ttft_percentile_ms?', 'tpot_percentile_ms?',
        'utilization?', output_tokens_per_s, requests_per_s, usd_per_hour, usd_per_million_output_tokens]
      result.alternatives[].layout: [tp, pp, ep]
      result.ranges: [ttft_ms, tpot_ms, output_tokens_per_s, requests_per_s, usd_per_million_output_tokens]
      result.ranges.ttft_ms: [low, high]
      result.ranges.tpot_ms: [low, high]
      result.ranges.output_tokens_per_s: [low, high]
      result.ranges.requests_per_s: [low, high]
      result.ranges.usd_per_million_output_tokens: [low, high]
  size-a-service.yaml:
    spec:
      kind: inference
      model: llama-3.1-70b
      hardware: h100-sxm
      precision: fp8
      input_tokens: 2000
      output_tokens: 300
      load:
        requests_per_s: 200
      slo:
        ttft_ms: 1000
        tpot_ms: 50
    result:
      result: [kind, gpus, replicas, layout, ttft_ms, tpot_ms, ttft_percentile_ms, tpot_percentile_ms, utilization, output_tokens_per_s,
        requests_per_s, usd_per_hour, usd_per_million_output_tokens, model, hardware, 'calibration?', input_tokens, output_tokens,
        precision, fits, meets_target, percentile, gpus_breakdown, 'reason?', 'would_fit?', memory_gib, memory_breakdown_gib,
        kv_bytes_per_token_per_gpu, max_concurrency, decode_batch, decode_step_breakdown_ms, prefill_ms, prefill_share,
        mfu, mbu, bottleneck, roofline, curve, alternatives, frontier, separate_pools, forecast, hardware_ranking, launch_command,
        ranges, assumptions, warnings]
      result.layout: [tp, pp, ep]
      result.model: [name, params_total, params_active]
      result.hardware: [name, accelerator, memory_gib, gpus_per_node, node_network_gbit_per_gpu, usd_per_gpu_hour, price,
        price_as_of]
      result.precision: [weights, activations, kv]
      result.gpus_breakdown: [load, bursts, lost_replica]
      result.memory_breakdown_gib: [weights, kv_cache, runtime]
      result.decode_step_breakdown_ms: [matmuls, attention, elementwise, traffic, host]
      result.roofline: [decode_step_ms, critical_batch]
      result.curve[]: [batch, decode_step_ms, roofline_step_ms, output_tokens_per_s, fits]
      result.alternatives[]: [gpus, replicas, layout, ttft_ms, tpot_ms, ttft_percentile_ms, tpot_percentile_ms, utilization,
        output_tokens_per_s, requests_per_s, usd_per_hour, usd_per_million_output_tokens]
      result.alternatives[].layout: [tp, pp, ep]
      result.frontier[]: [gpus, replicas, layout, ttft_ms, tpot_ms, ttft_percentile_ms, tpot_percentile_ms, utilization,
        output_tokens_per_s, requests_per_s, usd_per_hour, usd_per_million_output_tokens]
      result.frontier[].layout: [tp, pp, ep]
      result.separate_pools: [gpus, usd_per_hour, prefill, decode, ttft_percentile_ms, tpot_percentile_ms, kv_transfer_ms]
      result.separate_pools.prefill: [gpus, layout]
      result.separate_pools.prefill.layout: [tp, pp, ep]
      result.separate_pools.decode: [gpus, layout]
      result.separate_pools.decode.layout: [tp, pp, ep]
      result.ranges: [ttft_ms, ttft_percentile_ms, tpot_ms, tpot_percentile_ms, gpus, usd_per_hour, usd_per_million_output_tokens]
      result.ranges.ttft_ms: [low, high]
      result.ranges.ttft_percentile_ms: [low, high]
      result.ranges.tpot_ms: [low, high]
      result.ranges.tpot_percentile_ms: [low, high]
      result.ranges.gpus: [low, high]
      result.ranges.usd_per_hour: [low, high]
      result.ranges.usd_per_million_output_tokens: [low, high]
  train-70b.yaml:
    spec:
      kind: training
      model: llama-3.1-70b
      hardware: h100-sxm
      tokens: 15T
      seq_len: 8192
      global_batch: 2048
      gpus: 2048
    result:
      result: [kind, gpus, layout, data_parallel, memory_gib, step_time_s, tokens_per_s_per_gpu, days, gpu_hours, cost_usd,
        model, hardware, 'calibration?', tokens, seq_len, global_batch, precision, method, fits, 'meets_target?', 'reason?',
        'would_fit?', mfu, mfu_full_square, goodput, checkpoint_interval_s, expected_failures, spare_gpus, spare_cost_usd,
        energy_mwh, flops_6nd, flops_total, attention_ratio, attention_ratio_rule, bottleneck, days_breakdown, memory_breakdown_gib,
        traffic_bytes_per_step_per_gpu, napkin, alternatives, frontier, 'gpus_at_slow_end?', launch, hardware_ranking,
        ranges, assumptions, warnings]
      result.layout: [tp, pp, vpp, cp, ep, micro_batch, zero_stage, zero_group, sequence_parallel, recompute]
      result.model: [name, params_total, params_active]
      result.hardware: [name, accelerator, memory_gib, gpus_per_node, node_network_gbit_per_gpu, usd_per_gpu_hour, price,
        price_as_of]
      result.days_breakdown: [6nd_at_peak, exact_count, attention, kernels, host, recompute, tensor_traffic, context_traffic,
        expert_traffic, bubble, pipeline_traffic, data_traffic, optimizer, stragglers, failures]
      result.memory_breakdown_gib: [weights, gradients, optimizer, activations, workspace, runtime]
      result.traffic_bytes_per_step_per_gpu: [tensor, context, expert, pipeline, data]
      result.napkin: [mfu, days, gpu_hours]
      result.alternatives[]: [gpus, layout, data_parallel, memory_gib, step_time_s, tokens_per_s_per_gpu, days, gpu_hours,
        cost_usd]
      result.alternatives[].layout: [tp, pp, vpp, cp, ep, micro_batch, zero_stage, zero_group, sequence_parallel, recompute]
      result.launch: [framework, 'megatron_args?', fsdp_settings]
      result.launch.fsdp_settings: [sharding_strategy, reshard_after_forward, mesh, expert_parallel_degree, param_dtype,
        micro_batch_size, gradient_accumulation_steps, checkpointed_layers]
      result.launch.fsdp_settings.mesh: [pp, dp_replicate, dp_shard, cp, tp]
      result.ranges: [tokens_per_s_per_gpu, mfu, step_time_s, days, gpu_hours, cost_usd, memory_gib]
      result.ranges.tokens_per_s_per_gpu: [low, high]
      result.ranges.mfu: [low, high]
      result.ranges.step_time_s: [low, high]
      result.ranges.days: [low, high]
      result.ranges.gpu_hours: [low, high]
      result.ranges.cost_usd: [low, high]
      result.ranges.memory_gib: [low, high]
  train-by-deadline.yaml:
    spec:
      kind: training
      model: llama-3.1-70b
      hardware: h100-sxm
      tokens: 15T
      seq_len: 8192
      global_batch: 2048
      deadline_days: 30
    result:
      result: [kind, gpus, layout, data_parallel, memory_gib, step_time_s, tokens_per_s_per_gpu, days, gpu_hours, cost_usd,
        model, hardware, 'calibration?', tokens, seq_len, global_batch, precision, method, fits, meets_target, 'reason?',
        'would_fit?', mfu, mfu_full_square, goodput, checkpoint_interval_s, expected_failures, spare_gpus, spare_cost_usd,
        energy_mwh, flops_6nd, flops_total, attention_ratio, attention_ratio_rule, bottleneck, days_breakdown, memory_breakdown_gib,
        traffic_bytes_per_step_per_gpu, napkin, alternatives, frontier, gpus_at_slow_end, launch, hardware_ranking, ranges,
        assumptions, warnings]
      result.layout: [tp, pp, vpp, cp, ep, micro_batch, zero_stage, 'zero_group?', sequence_parallel, recompute]
      result.model: [name, params_total, params_active]
      result.hardware: [name, accelerator, memory_gib, gpus_per_node, node_network_gbit_per_gpu, usd_per_gpu_hour, price,
        price_as_of]
      result.days_breakdown: [6nd_at_peak, exact_count, attention, kernels, host, recompute, tensor_traffic, context_traffic,
        expert_traffic, bubble, pipeline_traffic, data_traffic, optimizer, stragglers, failures]
      result.memory_breakdown_gib: [weights, gradients, optimizer, activations, workspace, runtime]
      result.traffic_bytes_per_step_per_gpu: [tensor, context, expert, pipeline, data]
      result.napkin: [mfu, days, gpu_hours]
      result.alternatives[]: [gpus, layout, data_parallel, memory_gib, step_time_s, tokens_per_s_per_gpu, days, gpu_hours,
        cost_usd]
      result.alternatives[].layout: [tp, pp, vpp, cp, ep, micro_batch, zero_stage, 'zero_group?', sequence_parallel, recompute]
      result.frontier[]: [gpus, layout, data_parallel, memory_gib, step_time_s, tokens_per_s_per_gpu, days, gpu_hours,
        cost_usd]
      result.frontier[].layout: [tp, pp, vpp, cp, ep, micro_batch, zero_stage, zero_group, sequence_parallel, recompute]
      result.launch: [framework, megatron_args, 'fsdp_settings?']
      result.ranges: [tokens_per_s_per_gpu, mfu, step_time_s, days, gpu_hours, cost_usd, memory_gib]
      result.ranges.tokens_per_s_per_gpu: [low, high]
      result.ranges.mfu: [low, high]
      result.ranges.step_time_s: [low, high]
      result.ranges.days: [low, high]
      result.ranges.gpu_hours: [low, high]
      result.ranges.cost_usd: [low, high]
      result.ranges.memory_gib: [low, high]
