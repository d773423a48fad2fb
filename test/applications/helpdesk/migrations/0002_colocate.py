"""All that the application does for the cluster's sake."""

import os

from django.db import migrations

COLOCATE = [
    "SELECT colocate.distribute('helpdesk_ticket', colocate_by => '{account_id}')",
    "SELECT colocate.distribute('helpdesk_comment', colocate_by => '{ticket_id}', "
    "parent => 'helpdesk_ticket (id)')",
]


class Migration(migrations.Migration):
    dependencies = [("helpdesk", "0001_initial")]
    operations = [migrations.RunSQL(COLOCATE if os.environ["DISTRIBUTED"] else [], [])]
