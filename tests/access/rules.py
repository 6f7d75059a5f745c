"""Who may use each route. A new route needs a line here, or `test_every_route` fails.

A route is written as its path, with `*` for each parameter and `{a,b}` for several routes at once.
"""

from dataclasses import dataclass, field

# The owner made everything that the routes point at, and the viewer is on the owner's team.
ADMINS = {"admin"}
REVIEWERS = ADMINS | {"reviewer"}
OWNERS = ADMINS | {"owner"}
MEMBERS = OWNERS | REVIEWERS | {"outsider"}
USERS = MEMBERS | {"viewer", "read-only token"}
ANYONE = USERS | {"nobody"}


@dataclass(frozen=True)
class Rule:
    read: set[str] = field(default_factory=lambda: USERS)
    write: set[str] | None = None
    """Who may send anything but a GET. With None, nobody changes anything here."""
    sent: dict[str, str] = field(default_factory=dict)
    """A body, where an empty one is refused before the sender's rights are looked at."""
    query: str = ""
    refusal: int = 403
    parameters: dict[str, str] = field(default_factory=dict)
    """Other objects for the path, where the usual ones are in the wrong state."""


def only(who, **others):
    return Rule(read=who, write=who, **others)


# The only routes that are open to someone who has not signed in.
OPEN = {
    "/{healthz,readyz}": Rule(ANYONE),
    "/api/v1/{,schema/,docs/,spec-schema/}": Rule(ANYONE),
    "/api/v1/calendar-feed/*.ics": Rule(ANYONE),
    "/charts/vega-*.js": Rule(ANYONE),
    "/{sign-in,sign-in/*,welcome/*,sign-out}/": only(ANYONE),
}
# These answer everyone with 404: single sign-on has no provider here. Its own tests start one.
ABSENT = ("/sign-on/", "/sign-on/callback/")

# The only routes at which a viewer changes anything: their own credentials and address.
PERSONAL = {
    "/api/v1/calendar-feed/": only(USERS - {"read-only token"}),
    "/password/": only(USERS),
    "/account/{,tokens/,calendar/,calendar/revoke/,sign-on/disconnect/}": only(USERS),
    "/account/tokens/*/revoke/": Rule(write=OWNERS, refusal=404),
}

API = {
    "/metrics": Rule(),
    "/api/v1/estimates/": only(USERS),
    "/api/v1/{accelerators,clusters,prices,teams,pools}/{,*/}": Rule(write=ADMINS),
    "/api/v1/{catalog/import,bookings/import,pools/*/usage,clusters/*/calibrations}/": Rule(write=ADMINS),
    "/api/v1/imports/{,*/}": Rule(),
    "/api/v1/imports/*/undo/": Rule(write=ADMINS),
    "/api/v1/calibrations/*/{activate,deactivate,cancel}/": Rule(write=ADMINS),
    "/api/v1/{models,scenarios,sweeps,requests}/": Rule(write=MEMBERS),
    "/api/v1/{model-imports,plans/*/requests,clusters/*/runs,scenarios/*/clone,sweeps/*/points/*/save}/": Rule(
        write=MEMBERS
    ),
    "/api/v1/{models,scenarios,sweeps,requests,runs}/*/": Rule(write=OWNERS),
    "/api/v1/{scenarios/*/rerun,plans/*/replays,plans/*/cancel,replays/*/cancel,sweeps/*/cancel}/": Rule(write=OWNERS),
    "/api/v1/requests/*/{submit,withdraw,amend}/": Rule(write=OWNERS),
    "/api/v1/requests/*/{approve,reject,send-back}/": Rule(write=REVIEWERS),
    "/api/v1/requests/*/void/": Rule(write=ADMINS),
    "/api/v1/requests/*/{cancel,release}/": Rule(write=OWNERS | REVIEWERS),
    "/api/v1/{plans,replays,calibrations}/{,*/}": Rule(),
    "/api/v1/{runs,catalog/export,sweeps/*/points,requests/*/check,scenarios/*/options}/": Rule(),
    "/api/v1/reports/{plans,comparison,requests,bookings,utilization,chargeback,pools,teams,procurement}/": Rule(),
    "/api/v1/pools/*/allocation/": Rule(write=REVIEWERS),
    "/api/v1/requests/*/progress/{,record/}": Rule(write=OWNERS, parameters={"requests": "reported"}),
    "/api/v1/{pools/*/prometheus,webhooks,webhooks/*,webhooks/*/test}/": Rule(ADMINS | {"read-only token"}, ADMINS),
    "/api/v1/deliveries/{,*/}": Rule(ADMINS | {"read-only token"}),
    "/api/v1/deliveries/*/retry/": Rule(write=ADMINS),
    "/api/v1/exports/{slurm,kueue,ical}/": Rule(),
}

PAGES = {
    "/{,compare/,scenarios/*/}": Rule(),
    "/plans/*/{,progress/,neighbours/}": Rule(),
    "/explore/{,chain/,precision/,hardware/,hardware/*/,models/,models/*/}": Rule(),
    "/{scenarios/new,scenarios/new/*,scenarios/estimate/*,plans/*/copy}/": only(USERS),
    "/{scenarios/*/clone,plans/*/clone,scenarios/rerun,compare/rerun,sweeps/rerun}/": Rule(write=MEMBERS),
    "/scenarios/*/{edit,edit/*}/": only(OWNERS),
    "/{scenarios/*/archive,scenarios/*/tags,scenarios/*/rerun,plans/*/cancel}/": Rule(write=OWNERS),
    "/sweeps/{,*/,*/progress/}": Rule(),
    "/sweeps/new/": only(MEMBERS, query="scenario={scenarios}"),
    "/sweeps/new/preview/": only(USERS, query="scenario={scenarios}"),
    "/sweeps/*/save/": Rule(write=MEMBERS, sent={"point": "1"}),
    "/sweeps/*/{cancel,delete}/": Rule(write=OWNERS),
    "/{capacity,capacity/teams,pools/*,pools/*/chart,requests,requests/queue,requests/*/check}/": Rule(),
    "/capacity/{chargeback,procurement}/": Rule(),
    "/pools/*/allocation/": Rule(write=REVIEWERS, sent={"approve": "", "version": "stale"}),
    "/requests/*/progress/{,record/}": only(OWNERS, parameters={"requests": "reported"}),
    "/{pools/*/prometheus,account/webhooks,account/webhooks/new,account/webhooks/retry}/": only(ADMINS),
    "/account/webhooks/*/{,test/,retry/,delete/}": only(ADMINS),
    "/capacity/options/": Rule(write=MEMBERS, query="scenario={scenarios}"),
    "/{capacity/new-pool,capacity/import/usage,capacity/import/bookings,pools/*/edit,pools/*/delete}/": only(ADMINS),
    "/capacity/imports/": Rule(),
    "/capacity/imports/*/": Rule(write=ADMINS),
    "/requests/new/": only(MEMBERS),
    "/requests/*/": Rule(write=REVIEWERS, sent={"action": "approve", "version": "{request_version}"}),
    "/requests/*/{edit,amend}/": only(OWNERS),
    "/projects/*/": Rule(write=REVIEWERS, sent={"action": "approve", "version": "{project_version}"}),
    "/stages/*/refile/": only(OWNERS),
    "/account/users/{,new/,*/,*/link/,*/deactivate/,*/reactivate/}": only(ADMINS),
    "/account/{teams,catalog/*}/": Rule(),
    "/account/{teams,catalog/*}/{new,*/edit,*/delete}/": only(ADMINS),
    "/{import/catalog,account/pools}/": only(ADMINS),
    "/{import/model,calibration/*/runs,calibration/*/runs/remove}/": only(MEMBERS),
    "/{export/catalog,calibration,calibration/*,fits/*/progress}/": Rule(),
    "/{calibration/*/fit,fits/*/on,fits/*/off,fits/*/cancel}/": Rule(write=ADMINS),
}
