"""The admins' list of pools, which links to their pages under Capacity."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.access import readable_pools
from web.pages import page


@page
def pool_list(request: HttpRequest, user: User) -> HttpResponse:
    require_admin(user)
    return render(request, "web/account/pools.html", {"pools": readable_pools()})
