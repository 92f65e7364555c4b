import django
from django.conf import settings
from django.core.management import call_command


def test_the_commands_and_signals_create_load_search_and_delete(url):
    settings.configure(
        INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "django_opensearch_dsl"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        OPENSEARCH_DSL={"default": {"hosts": url}},
    )
    django.setup()
    # These modules can be imported only after the setup.
    from django.contrib.auth.models import User
    from django_opensearch_dsl import Document, fields
    from django_opensearch_dsl.registries import registry

    @registry.register_document
    class UserDocument(Document):
        first_name = fields.TextField(fields={"raw": fields.KeywordField(), "suggest": fields.CompletionField()})

        class Index:
            name = "users"
            settings = {"number_of_shards": 1, "number_of_replicas": 0}

        class Django:
            model = User
            fields = ["username", "date_joined", "is_active"]

    call_command("migrate", verbosity=0)
    User.objects.bulk_create([User(username=name.lower(), first_name=name) for name in ("Ada", "Adam", "Grace")])
    call_command("opensearch", "index", "create", "--force")
    call_command("opensearch", "document", "index", "--force")

    search = UserDocument.search()
    assert [user.username for user in search.query("match", first_name="grace").to_queryset()] == ["grace"]
    assert [hit.username for hit in search.filter("term", is_active=True).sort("-first_name.raw")[:2]] == [
        "grace",
        "adam",
    ]
    suggestions = search.suggest("names", "ad", completion={"field": "first_name.suggest"}).execute().suggest
    assert [option.text for option in suggestions.names[0].options] == ["Ada", "Adam"]

    User.objects.create(username="edsger", first_name="Edsger")
    User.objects.get(username="ada").delete()
    assert {hit.username for hit in search.params(size=2).scan()} == {"adam", "grace", "edsger"}
    assert search.query("match", username="adam").delete().deleted == 1
    assert UserDocument.search().count() == 2

    call_command("opensearch", "index", "update", "--force")
    call_command("opensearch", "index", "delete", "--force")
    assert not UserDocument._index.exists()
