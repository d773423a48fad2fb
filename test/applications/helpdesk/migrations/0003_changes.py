from django.conf import settings
from django.db import migrations, models


def wide_key():
    return models.BigAutoField(auto_created=True, primary_key=True, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("helpdesk", "0002_colocate"), ("auth", "0001_initial")]
    operations = [
        migrations.AlterField("Tenant", "id", wide_key()),
        migrations.AlterField("Ticket", "id", wide_key()),
        migrations.AlterField("Comment", "id", wide_key()),
        migrations.AlterField("Tenant", "name", models.CharField(max_length=60, unique=True)),
        migrations.AlterField("Ticket", "number", models.BigIntegerField()),
        migrations.AlterField("Ticket", "title", models.TextField()),
        migrations.RenameField("Ticket", "title", "subject"),
        migrations.RenameField("Ticket", "account", "tenant"),
        migrations.RenameModel("Comment", "Reply"),
        migrations.RemoveField("Ticket", "legacy"),
        migrations.AlterUniqueTogether("Ticket", {("tenant", "number")}),
        migrations.AddField("Ticket", "token", models.UUIDField(null=True, unique=True)),
        migrations.AddField("Ticket", "priority", models.PositiveSmallIntegerField(default=1)),
        migrations.AddField("Ticket", "details", models.JSONField(default=dict)),
        migrations.AddField(
            "Ticket",
            "owner",
            models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True),
        ),
        migrations.AddIndex("Ticket", models.Index(fields=["-priority"], name="urgent_first")),
        migrations.CreateModel(
            "Label", [("code", models.CharField(max_length=20, primary_key=True))]
        ),
        migrations.AddField("Ticket", "labels", models.ManyToManyField("helpdesk.Label")),
    ]
