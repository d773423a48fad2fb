from django.conf import settings
from django.db import models


class Tenant(models.Model):
    name = models.CharField(max_length=60, unique=True)


class Label(models.Model):
    code = models.CharField(max_length=20, primary_key=True)


class Ticket(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    number = models.BigIntegerField()
    subject = models.TextField()
    token = models.UUIDField(null=True, unique=True)
    priority = models.PositiveSmallIntegerField(default=1)
    details = models.JSONField(default=dict)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    labels = models.ManyToManyField(Label)

    class Meta:
        unique_together = [("tenant", "number")]
        indexes = [models.Index(fields=["-priority"], name="urgent_first")]


class Reply(models.Model):
    ticket = models.ForeignKey(Ticket, models.CASCADE)
    text = models.TextField()
