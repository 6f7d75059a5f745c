"""A pool, and the shortest way to requests and bookings in it."""

from pathlib import Path

POOL = {"slug": "atlas", "name": "Atlas", "accelerator": "h100-sxm", "gpus": 64, "usd_per_gpu_hour": 2}
ASK = {"team": "pretraining", "pool": "atlas", "gpus": 32, "start": "2030-03-01", "end": "2030-03-11"}
SACCT = (Path(__file__).parents[1] / "data" / "sacct.txt").read_text()


def act(api, request, action, body=None, **headers):
    response = api.post(f"requests/{request['id']}/{action}/", body, **headers)
    assert response.status_code == 200, response.content
    return response.json()


def submitted(api, **changes):
    return api.create("requests/", ASK | changes | {"submit": True})


def booked(admin, **changes):
    return act(admin, submitted(admin, **changes), "approve")


def upload(api, text, route="pools/atlas/usage/"):
    response = api.post(route, text)
    assert response.status_code == 200, response.content
    return response.json()


def column(rows, name):
    return [row[name] for row in rows]


def day(number, month="2030-03"):
    return f"{month}-{number:02}T00:00:00Z"
