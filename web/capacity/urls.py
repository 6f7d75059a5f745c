from django.urls import path, re_path

from web.capacity import (
    chargeback,
    filing,
    imports,
    lists,
    options,
    overview,
    pool_editing,
    pools,
    projects,
    review,
    teams,
    uploads,
)

_REQUEST, _POOL = r"^requests/(?P<request_id>[0-9]{1,18})", r"^pools/(?P<slug>[A-Za-z0-9._-]+)"

urlpatterns = [
    path("capacity/", overview.overview, name="capacity"),
    path("capacity/options/", options.options, name="capacity-options"),
    path("capacity/teams/", teams.utilization, name="utilization"),
    path("capacity/chargeback/", chargeback.chargeback, name="chargeback"),
    path("capacity/new-pool/", pool_editing.new_pool, name="new-pool"),
    path("capacity/import/usage/", uploads.usage, name="import-usage"),
    path("capacity/import/bookings/", uploads.bookings, name="import-bookings"),
    path("capacity/imports/", imports.import_list, name="imports"),
    re_path(r"^capacity/imports/(?P<import_id>[0-9]{1,18})/$", imports.import_detail, name="import"),
    re_path(f"{_POOL}/$", pools.pool_detail, name="pool"),
    re_path(f"{_POOL}/chart/$", overview.pool_chart, name="pool-chart"),
    re_path(f"{_POOL}/edit/$", pool_editing.edit_pool, name="edit-pool"),
    re_path(f"{_POOL}/delete/$", pool_editing.remove_pool, name="delete-pool"),
    path("requests/", lists.request_list, name="requests"),
    path("requests/queue/", lists.queue, name="review-queue"),
    path("requests/new/", filing.new_request, name="new-request"),
    re_path(f"{_REQUEST}/$", review.request_detail, name="request"),
    re_path(f"{_REQUEST}/check/$", review.recheck, name="check-request"),
    re_path(f"{_REQUEST}/edit/$", filing.edit, name="edit-request"),
    re_path(f"{_REQUEST}/amend/$", filing.amend, name="amend-request"),
    re_path(r"^projects/(?P<project_id>[0-9]{1,18})/$", projects.project_detail, name="project"),
    re_path(r"^stages/(?P<stage_id>[0-9]{1,18})/refile/$", filing.refile, name="refile-stage"),
]
