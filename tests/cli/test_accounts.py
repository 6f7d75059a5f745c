import pytest
from typer.testing import CliRunner

from planner.accounts.credentials import valid_token
from planner.accounts.models import User
from planner.cli import app


@pytest.fixture
def ridgeline(db, monkeypatch):
    monkeypatch.setattr("planner.ops.database.migrate_and_seed", lambda: None)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    return lambda line, **options: CliRunner().invoke(app, line.split(), **options)


def test_a_token_is_printed_alone_then_listed_and_revoked(ridgeline):
    [secret] = ridgeline("token create Grafana --role viewer --read-only --expires-days 30").stdout.splitlines()
    token = valid_token(secret)
    assert (token.user.username, token.user.role, token.read_only) == ("grafana", "viewer", True)
    assert round((token.expires_at - token.created_at).total_seconds() / 86_400) == 30
    assert not token.user.has_usable_password()
    assert ridgeline(f"token revoke {ridgeline('token list').stdout.split()[0]}").exit_code == 0
    assert valid_token(secret) is None


def test_a_users_role_changes_only_when_one_is_given(ridgeline):
    roles = [
        valid_token(ridgeline(f"token create ci {role}").stdout.strip()).user.role for role in ("", "--role admin", "")
    ]
    assert roles == ["member", "admin", "admin"]


def test_a_printed_link_signs_in(ridgeline, client):
    link = ridgeline("user link lead --port 9000").stdout.strip()
    assert client.get(link.removeprefix("http://127.0.0.1:9000"), follow=True).context["user"].username == "lead"


def test_a_password_is_set_only_if_it_is_long_enough(ridgeline, client):
    assert ridgeline("user password lead", input="short\n" * 2).exit_code == 1
    assert not User.objects.exists()
    ridgeline("user password lead", input="a long enough phrase\n" * 2)
    assert client.post("/sign-in/", {"username": "lead", "password": "a long enough phrase"}).status_code == 302


@pytest.mark.parametrize(
    ("line", "words"),
    [("token create ci --role admn", "'admin'"), ("token create a/b", "USER:"), ("token revoke rl_absent", "PREFIX:")],
)
def test_a_mistake_is_one_line_and_makes_no_user(ridgeline, line, words):
    run = ridgeline(line)
    assert (run.exit_code, run.stdout) == (1, "")
    [message] = run.stderr.splitlines()
    assert words in message
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("token create bob --role king", "--role: Unknown role 'king'."),
        ("user link bob --email x", "--email: 'x' is not"),
        ("catalog import - --as-of soon", "--as-of: Give a date, such as"),
        ("catalog export absent/all.yaml", "Cannot write absent/all.yaml: there is no such file or folder."),
        ("booking import - --timezone Mars", "--timezone: Unknown time zone 'Mars'."),
        ("model import ./absent.json", "Cannot read absent.json: there is no such file or folder."),
        ("sweeper --heartbeat absent/beat", "--heartbeat: There is no folder absent."),
        ("web --bind 127.0.0.1:99999", "--bind: Give a port up to 65535."),
    ],
)
def test_an_error_names_what_was_typed(ridgeline, line, start):
    done = ridgeline(line, input="")
    assert (done.exit_code, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith(f"Error: {start}")
