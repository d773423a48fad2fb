"""SQLAlchemy: creating a schema on one node, and reflecting, using and dropping it on another."""

import os

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session
from sqlalchemy.schema import CreateIndex, CreateTable


def declare():
    metadata = sa.MetaData()
    sa.Table(
        "author",
        metadata,
        sa.Column("id", sa.Integer, sa.Identity(start=10), primary_key=True),
        sa.Column("name", sa.String(40), nullable=False, comment="as printed"),
        sa.Column("mood", sa.Enum("calm", "cross", name="mood"), server_default="calm"),
        sa.Column("facts", postgresql.JSONB),
        sa.Index("author_facts", "facts", postgresql_using="gin"),
        comment="who writes",
    )
    sa.Table(
        "book",
        metadata,
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("author_id", sa.ForeignKey("author.id", ondelete="CASCADE"), index=True),
        sa.Column("title", sa.Text),
        sa.Column("pages", sa.Integer, sa.CheckConstraint("pages > 0", name="has_pages")),
        sa.Column("sheets", sa.Integer, sa.Computed("pages / 2")),
        sa.Column("tags", postgresql.ARRAY(sa.Text)),
    )
    sa.Table(
        "Sale",
        metadata,
        sa.Column("book_id", sa.ForeignKey("book.id", deferrable=True), primary_key=True),
        sa.Column("number", sa.Integer, sa.Sequence("sale_number"), primary_key=True),
        sa.Column("price", sa.Numeric(8, 2)),
        schema="shop",
    )
    return metadata


def describe(engine):
    inspector = sa.inspect(engine)
    for schema in inspector.get_schema_names():
        if schema in ("colocate", "system"):
            assert inspector.get_table_names(schema) == []
        if schema in ("information_schema", "colocate", "system"):
            continue
        print(schema, sorted(inspector.get_view_names(schema)))
        print(sorted(inspector.get_sequence_names(schema)))
        metadata = sa.MetaData()
        metadata.reflect(engine, schema=schema)
        for table in metadata.sorted_tables:
            print(sorted(str(CreateTable(table).compile(engine)).replace(", \n", "\n").split("\n")))
            print(sorted(str(CreateIndex(index).compile(engine)) for index in table.indexes))
            print(table.comment, [column.comment for column in table.columns])
    print(inspector.get_enums())


def use(engine):
    base = automap_base()
    base.prepare(autoload_with=engine)
    author, book = base.classes.author, base.classes.book
    with Session(engine) as session, session.begin():
        for i in range(8):
            books = [book(title=f"{i}.{j}", pages=10 * i + j + 1, tags=["x"]) for j in range(3)]
            session.add(author(name=f"author {i}", facts={"i": i}, book_collection=books))
    with Session(engine) as session, session.begin():
        session.get(author, 12, with_for_update=True).mood = "cross"
        session.execute(sa.delete(author).where(author.id == 13))
        totals = sa.select(author.name, author.mood, sa.func.sum(book.sheets)).join(book)
        print(session.execute(totals.group_by(author.id).order_by(author.id)).all())
        titles = sa.select(book.title).order_by(book.title).execution_options(yield_per=5)
        print(session.scalars(titles).all())


def main():
    first, second, third = (
        sa.create_engine("postgresql://", connect_args={"port": port}, future=True)
        for port in os.environ["PORTS"].split()
    )
    metadata = declare()
    with first.begin() as connection:
        connection.execute(sa.schema.CreateSchema("shop"))
        metadata.create_all(connection)
    metadata.create_all(third)
    describe(second)
    use(second)
    metadata.drop_all(third)
    describe(first)
    metadata.create_all(second)


if __name__ == "__main__":
    main()
