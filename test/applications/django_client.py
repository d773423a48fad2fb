"""Django: migrations both ways with rows in the tables, the ORM, the admin site and fixtures."""

import os
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import django
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Count, Exists, F, Max, OuterRef, Subquery, Window
from django.db.models.functions import Rank
from django.test import Client
from django.urls import path

NODES = ["default", "second", "third"]
CONTRIB = ["admin", "auth", "contenttypes", "sessions", "messages"]
urlpatterns = []


def configure():
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
    ports = os.environ["PORTS"].split()
    settings.configure(
        DATABASES={node: {**database, "PORT": port} for node, port in zip(NODES, ports)},
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        INSTALLED_APPS=[f"django.contrib.{name}" for name in CONTRIB] + ["helpdesk"],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        TEMPLATES=[
            {"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}
        ],
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        ALLOWED_HOSTS=["testserver"],
        ROOT_URLCONF=__name__,
        SECRET_KEY="test",
        STATIC_URL="/static/",
        USE_TZ=True,
    )
    django.setup()


def model(name):
    return apps.get_model(name if "." in name else f"helpdesk.{name}")


@contextmanager
def failing(what):
    try:
        with transaction.atomic():
            yield
    except DatabaseError as error:
        cause = error.__cause__
        print(what, cause.pgcode, cause.diag.constraint_name, cause.diag.message_primary)
    else:
        raise AssertionError(f"{what} did not fail")


def show(rows):
    print(list(rows))


def migrations():
    call_command("migrate", "helpdesk", "0002")
    state = MigrationExecutor(connection).loader.project_state(("helpdesk", "0002_colocate"))
    for t in range(4):
        tenant = state.apps.get_model("helpdesk.Tenant").objects.create(name=f"tenant {t}")
        for n in range(5):
            ticket = tenant.ticket_set.create(number=n, title=f"{t}/{n}", legacy=5 * t + n)
            ticket.comment_set.create(text=f"about {ticket.title}")
    call_command("migrate", database="second")
    call_command("migrate", "helpdesk", "0002", database="third")
    comments = state.apps.get_model("helpdesk.Comment").objects.order_by("text")
    show(comments.values_list("ticket__account__name", "ticket__title", "text"))
    call_command("migrate")
    call_command("makemigrations", check=True, dry_run=True)
    call_command("inspectdb", database="second")


def writes():
    tickets, replies = model("Ticket").objects, model("Reply").objects
    first, second, *_ = model("Tenant").objects.order_by("name")
    new = tickets.bulk_create(
        tickets.model(tenant=(first, second)[n % 2], number=n, token=uuid.UUID(int=n))
        for n in range(10, 30)
    )
    for ticket in new:
        ticket.subject, ticket.priority = f"bulk {ticket.number}", ticket.number % 3
    tickets.bulk_update(new, ["subject", "priority"])
    tickets.bulk_create(
        [tickets.model(tenant=second, number=n, token=uuid.UUID(int=n)) for n in (10, 11, 40)],
        ignore_conflicts=True,
    )
    new[0].labels.set([model("Label").objects.create(code=code) for code in ("bug", "idea")])
    new[1].labels.add("bug", "bug")
    print(tickets.update_or_create(tenant=first, number=1, defaults={"details": {"a": 1}})[1])

    moved = tickets.get(subject="0/2")
    moved.tenant, moved.number = second, 50
    moved.save()
    show(replies.filter(ticket__tenant=second).order_by("text").values_list("text"))

    with failing("a second ticket with an id"):
        tickets.create(id=new[0].id, tenant=second, number=60)
    with failing("a second ticket with a token"):
        tickets.create(token=new[0].token, tenant=second, number=60)
    with failing("a reply to nothing"):
        replies.create(ticket_id=-1)
    with transaction.atomic():
        replies.create(ticket_id=-1, text="ahead of its ticket")
        tickets.create(id=-1, tenant=first, number=60, subject="late")
    print(sorted(model("Tenant").objects.get(name="tenant 3").delete()[1].items()))


def races():
    def work(node):
        created = []
        for i in range(10):
            created.append(model("Tenant").objects.using(node).get_or_create(name=f"new {i}")[1])
            with transaction.atomic(node):
                ticket = model("Ticket").objects.using(node).select_for_update().get(id=-1)
                ticket.priority += 1
                ticket.save()
        connections.close_all()
        return sum(created)

    with ThreadPoolExecutor() as pool:
        print("created", sum(pool.map(work, NODES)), model("Ticket").objects.get(id=-1).priority)


def reads(node):
    tenants, tickets = (model(name).objects.using(node) for name in ("Tenant", "Ticket"))
    own = tickets.filter(tenant=OuterRef("pk"))
    show(
        tenants.annotate(
            replies=Count("ticket__reply", distinct=True),
            last=Max("ticket__number"),
            urgent=Subquery(own.order_by("-priority", "number").values("subject")[:1]),
            labelled=Exists(own.filter(labels="idea")),
        )
        .order_by("name")
        .values_list("name", "replies", "last", "urgent", "labelled")
    )
    rank = Window(Rank(), partition_by=F("tenant"), order_by=F("priority").desc())
    ranked = tickets.annotate(rank=rank).order_by("tenant__name", "number")
    show(ranked.values_list("subject", "rank", "details", "owner__username").iterator(7))
    labelled = tickets.exclude(labels=None).prefetch_related("labels").order_by("number")
    show(sorted(label.code for label in ticket.labels.all()) for ticket in labelled)


def admin_site():
    from django.contrib import admin

    admin.site.register(model("Tenant"))
    urlpatterns.append(path("admin/", admin.site.urls))
    user = model("auth.User").objects.create_superuser("boss", password="secret")
    model("Ticket").objects.filter(number__lt=2).update(owner=user)
    client = Client()
    print(client.login(username="boss", password="secret"))
    for name in ("by hand", "by hand"):
        print(client.post("/admin/helpdesk/tenant/add/", {"name": name}).status_code)
    print(client.get("/admin/helpdesk/tenant/").status_code)
    show(model("admin.LogEntry").objects.values_list("user__username", "content_type__model"))


def fixtures():
    with tempfile.NamedTemporaryFile(suffix=".json") as dump:
        call_command("dumpdata", output=dump.name, database="second", verbosity=0)
        call_command("flush", interactive=False, inhibit_post_migrate=True, database="third")
        print("flushed", model("Ticket").objects.count())
        call_command("loaddata", dump.name)
    newest = model("Tenant").objects.aggregate(id=Max("id"))["id"]
    print("ids go on", model("Tenant").objects.using("third").create(name="last").id > newest)


def main():
    configure()
    migrations()
    writes()
    races()
    admin_site()
    reads("second")
    fixtures()
    reads("third")
    for app in ("admin", "sessions"):
        call_command("migrate", app, "zero", database="second")


if __name__ == "__main__":
    main()
