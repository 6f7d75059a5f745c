import pytest

from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from planner.catalog.tables import current_catalog, seed_catalog
from planner.ops.demo.scenarios import EXAMPLES, seed_examples
from planner.scenarios.models import Scenario
from planner.scenarios.services import delete_scenario


@pytest.fixture
def upgrade(monkeypatch):
    """Seeds from a later release, in which one built-in entry is changed or is the pattern for a new one."""

    def seed_with(table, like, **changes):
        entry = getattr(builtin_catalog(), table)[like].model_copy(update=changes)
        later = builtin_catalog() | Catalog(**{table: {entry.key: entry}})
        monkeypatch.setattr("costmodel.catalog.builtin.builtin_catalog", lambda: later)
        seed_catalog()

    return seed_with


def test_the_database_holds_every_figure_of_the_built_in_catalog(db):
    seed_catalog()
    assert current_catalog().model_dump() == builtin_catalog().model_dump()


def test_an_upgrade_updates_an_untouched_entry_and_adds_a_new_one(viewer, upgrade):
    upgrade("accelerators", "t4", tdp_w=75)
    upgrade("accelerators", "t4", key="t5")
    assert viewer.read("accelerators/t5/")["is_builtin"]
    upgrade("accelerators", "t4", tdp_w=80)
    assert viewer.read("accelerators/t4/")["tdp_w"] == 80


def test_an_upgrade_leaves_an_admins_edit_alone(admin, upgrade):
    admin.patch("accelerators/t4/", {"tdp_w": 60})
    upgrade("accelerators", "t4", tdp_w=75)
    assert admin.read("accelerators/t4/")["tdp_w"] == 60


def test_what_an_admin_deleted_stays_deleted(admin):
    assert admin.delete("models/gpt2/").status_code == 204
    seed_catalog()
    assert admin.get("models/gpt2/").status_code == 404


def test_an_upgrade_yields_to_an_admins_use_of_the_same_key(admin, upgrade):
    ours = {"key": "t5", "accelerator": "t4", "gpus_per_node": 2, "node_network_gbit_per_gpu": 10}
    admin.create("clusters/", ours)
    upgrade("accelerators", "t4", key="t5")
    upgrade("clusters", "dgx-h100", key="t5")
    assert admin.get("accelerators/t5/").status_code == 404
    assert admin.read("clusters/t5/")["gpus_per_node"] == 2


def test_the_examples_arrive_planned_and_only_once(admin):
    seed_examples(author=admin.user)
    assert [row["fits"] for row in admin.read("reports/plans/")] == [True] * len(EXAMPLES)
    delete_scenario(scenario=Scenario.objects.first())
    seed_examples(author=admin.user)
    assert Scenario.objects.count() == len(EXAMPLES) - 1


def test_an_upgrade_updates_a_built_in_models_config(viewer, upgrade):
    published = builtin_catalog().models["deepseek-v3"].hf_config
    for layers in (0, 1):
        upgrade("models", "deepseek-v3", hf_config=published | {"num_nextn_predict_layers": layers})
        assert viewer.read("models/deepseek-v3/")["hf_config"]["num_nextn_predict_layers"] == layers
