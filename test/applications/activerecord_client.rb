# ActiveRecord: migrations up and down on different nodes, models, and the dump of the schema.
require "active_record"
require "stringio"

def on(number)
  ActiveRecord::Base.establish_connection(adapter: "postgresql", port: ENV["PORTS"].split[number])
  ActiveRecord::Base.descendants.each(&:reset_column_information)
end

class CreateShop < ActiveRecord::Migration[6.1]
  def change
    create_table(:customers) do |t|
      t.string :email, null: false, index: { unique: true }
      t.timestamps
    end
    create_table(:orders) do |t|
      t.references :customer, null: false, foreign_key: { on_delete: :cascade }
      t.integer :total, default: 0
    end
    create_table(:events, id: false, options: "PARTITION BY RANGE (day)") do |t|
      t.references :customer, foreign_key: true
      t.date :day, null: false
    end
    up_only do
      execute "CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2026-01-01')"
      execute "CREATE TABLE events_new PARTITION OF events DEFAULT"
    end
    create_join_table :customers, :tags
  end
end

class ChangeShop < ActiveRecord::Migration[6.1]
  def change
    add_column :events, :kind, :string, default: "visit", null: false
    add_index :events, %i[kind day]
    rename_column :orders, :total, :amount
    change_column_null :orders, :amount, false, 0
    add_check_constraint :orders, "amount >= 0", name: "not_negative"
    rename_table :customers_tags, :labels
  end
end

class Customer < ActiveRecord::Base
  has_many :orders
  has_many :events
end

class Order < ActiveRecord::Base; end
class Event < ActiveRecord::Base; end

def migrate(version)
  migrations = [CreateShop.new("CreateShop", 1), ChangeShop.new("ChangeShop", 2)]
  direction = version < ActiveRecord::Migrator.current_version ? :down : :up
  ActiveRecord::Migrator.new(direction, migrations, ActiveRecord::SchemaMigration, version).migrate
end

def dump
  puts ActiveRecord::SchemaDumper.dump(ActiveRecord::Base.connection, StringIO.new).string.lines.grep_v(/extension/).sort
end

ActiveRecord::Migration.verbose = false
on 0
migrate 1
on 1
9.times do |i|
  customer = Customer.create!(email: "#{i}@example.org")
  customer.orders.create!(total: i)
  customer.events.create!(day: Date.new(2025, 12, 28) + i)
end
on 2
migrate 2
Event.where(day: ..Date.new(2025, 12, 29)).update_all("day = day + 30")
p Customer.joins(:orders, :events).group(:email, :day).order(:email).sum(:amount)
on 0
dump
migrate 1
on 1
dump
