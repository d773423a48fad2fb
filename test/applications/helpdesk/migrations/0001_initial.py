from django.db import migrations, models


def key():
    return "id", models.AutoField(auto_created=True, primary_key=True, verbose_name="ID")


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(
            "Tenant", [key(), ("name", models.CharField(max_length=20, unique=True))]
        ),
        migrations.CreateModel(
            "Ticket",
            [
                key(),
                ("legacy", models.IntegerField(null=True, unique=True)),
                ("account", models.ForeignKey("helpdesk.Tenant", models.CASCADE)),
                ("number", models.IntegerField()),
                ("title", models.CharField(max_length=40, db_index=True)),
            ],
        ),
        migrations.CreateModel(
            "Comment",
            [
                key(),
                ("ticket", models.ForeignKey("helpdesk.Ticket", models.CASCADE)),
                ("text", models.TextField()),
            ],
        ),
    ]
