from django.urls import path

from web.explore import catalogs, questions

urlpatterns = [
    path("explore/", questions.matmul, name="explore"),
    path("explore/chain/", questions.chain, name="explore-chain"),
    path("explore/precision/", questions.precision, name="explore-precision"),
    path("explore/hardware/", catalogs.hardware_list, name="explore-hardware"),
    path("explore/hardware/<str:key>/", catalogs.accelerator_detail, name="explore-accelerator"),
    path("explore/models/", catalogs.model_list, name="explore-models"),
    path("explore/models/<str:key>/", catalogs.model_detail, name="explore-model"),
]
