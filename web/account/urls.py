from django.urls import path, re_path

from planner.catalog.tables import TABLES
from web.account import entries, pools, profile, sign_in, sign_on, teams, users, webhooks

KEY = "(?P<key>[A-Za-z0-9._-]+)"
CATALOG = f"^account/catalog/(?P<table>{'|'.join(TABLES)})"
WEBHOOK = "^account/webhooks/(?P<webhook_id>[0-9]{1,18})"

urlpatterns = [
    path("welcome/<slug:secret>/", sign_in.welcome, name="welcome"),
    path("sign-on/", sign_on.start, name="sign-on"),
    path("sign-on/callback/", sign_on.callback, {"provider_id": sign_on.PROVIDER_ID}, name="openid_connect_callback"),
    path("account/sign-on/disconnect/", sign_on.end, name="disconnect-sign-on"),
    path("account/", profile.profile, name="account"),
    path("account/calendar/", profile.new_feed, name="new-feed"),
    path("account/calendar/revoke/", profile.end_feed, name="revoke-feed"),
    path("account/tokens/", profile.tokens, name="tokens"),
    path("account/tokens/<int:token_id>/revoke/", profile.revoke_token, name="revoke-token"),
    path("account/users/", users.user_list, name="users"),
    path("account/users/new/", users.new_user, name="new-user"),
    path("account/users/<int:user_id>/", users.edit_user, name="edit-user"),
    path("account/users/<int:user_id>/link/", users.new_link, name="new-sign-in-link"),
    path("account/users/<int:user_id>/deactivate/", users.switch_user, {"active": False}, name="deactivate-user"),
    path("account/users/<int:user_id>/reactivate/", users.switch_user, {"active": True}, name="reactivate-user"),
    path("account/teams/", teams.team_list, name="teams"),
    path("account/teams/new/", teams.new_team, name="new-team"),
    re_path(f"^account/teams/{KEY}/edit/$", teams.edit_team, name="edit-team"),
    re_path(f"^account/teams/{KEY}/delete/$", teams.delete_team, name="delete-team"),
    path("account/pools/", pools.pool_list, name="account-pools"),
    path("account/webhooks/", webhooks.webhook_list, name="webhooks"),
    path("account/webhooks/new/", webhooks.new_webhook, name="new-webhook"),
    path("account/webhooks/retry/", webhooks.retry_deliveries, name="retry-deliveries"),
    re_path(f"{WEBHOOK}/$", webhooks.edit_webhook, name="edit-webhook"),
    re_path(f"{WEBHOOK}/test/$", webhooks.try_webhook, name="try-webhook"),
    re_path(f"{WEBHOOK}/retry/$", webhooks.retry_deliveries, name="retry-webhook"),
    re_path(f"{WEBHOOK}/delete/$", webhooks.delete_webhook, name="delete-webhook"),
    re_path(f"{CATALOG}/$", entries.entry_list, name="catalog"),
    re_path(f"{CATALOG}/new/$", entries.new_entry, name="new-entry"),
    re_path(f"{CATALOG}/{KEY}/edit/$", entries.edit_entry, name="edit-entry"),
    re_path(f"{CATALOG}/{KEY}/delete/$", entries.delete_entry, name="delete-entry"),
]
