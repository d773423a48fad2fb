import java.io.StringReader;
import java.sql.BatchUpdateException;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.postgresql.PGConnection;

/** pgjdbc: the new DDL, batches, generated keys, cursors, autosave and metadata. */
public final class JdbcClient {
    private static final String[] PORTS = System.getenv("PORTS").split(" ");
    private static final boolean DISTRIBUTED = !System.getenv("DISTRIBUTED").isEmpty();

    private JdbcClient() {}

    public static void main(String[] arguments) throws Exception {
        createTables();
        batches("");
        batches("reWriteBatchedInserts=true");
        resultSets();
        autosave();
        metadata();
    }

    private static Connection connect(int node, String options) throws SQLException {
        String url = "jdbc:postgresql://127.0.0.1:%s/%s?%s";
        return DriverManager.getConnection(
            String.format(url, PORTS[node], System.getenv("PGDATABASE"), options),
            System.getenv("PGUSER"), System.getenv("PGPASSWORD"));
    }

    private static void execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    /** Leaves out the extension's own schemas. */
    private static void show(String what, ResultSet rows) throws SQLException {
        System.out.println(what);
        while (rows.next()) {
            List<String> row = new ArrayList<>();
            for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                row.add(rows.getString(i));
            }
            if (!row.contains("colocate") && !row.contains("system")) {
                System.out.println("  " + row);
            }
        }
    }

    private static void query(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            show(sql, statement.executeQuery(sql));
        }
    }

    private static String ours(String clause) {
        return DISTRIBUTED ? clause : "";
    }

    private static void createTables() throws SQLException {
        try (Connection connection = connect(0, "");
             Statement batch = connection.createStatement()) {
            execute(connection, ours("CREATE ZONE music WITH PARTITIONS = 4, REPLICAS = 2; ")
                + "CREATE TABLE artist (artistid serial PRIMARY KEY, name text)"
                + ours("ZONE music"));
            connection.setAutoCommit(false);
            batch.addBatch("CREATE TABLE album (albumid int, artistid int REFERENCES artist, "
                + "title text, PRIMARY KEY (albumid, artistid))"
                + ours("COLOCATE BY (artistid) ZONE music"));
            batch.addBatch("CREATE INDEX ON album (title)");
            batch.addBatch("INSERT INTO artist (name) VALUES ('first')");
            System.out.println(Arrays.toString(batch.executeBatch()));
            String track = "CREATE TABLE track (trackid int, albumid int, "
                + "PRIMARY KEY (trackid, albumid))" + ours("COLOCATE BY (albumid) ZONE music");
            try (PreparedStatement statement = connection.prepareStatement(track)) {
                System.out.println(statement.executeUpdate());
            }
            connection.commit();
        }
    }

    private static void batches(String options) throws SQLException {
        try (Connection connection = connect(0, options);
             PreparedStatement artists = connection.prepareStatement(
                 "INSERT INTO artist (name) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
             PreparedStatement albums = connection.prepareStatement(
                 "INSERT INTO album VALUES (?, ?, 'untitled')");
             PreparedStatement titles = connection.prepareStatement(
                 "UPDATE album SET title = 'by ' || artistid WHERE artistid = ?")) {
            execute(connection, "DELETE FROM album");
            for (int i = 0; i < 10; i++) {
                artists.setString(1, "artist " + i);
                artists.addBatch();
            }
            artists.executeBatch();
            show("generated keys", artists.getGeneratedKeys());

            addAlbums(albums, 0, 300);
            System.out.println(Arrays.stream(albums.executeBatch()).sum());
            for (int i = 0; i < 12; i++) {
                titles.setLong(1, i);
                titles.addBatch();
            }
            System.out.println(Arrays.toString(titles.executeBatch()));

            addAlbums(albums, 300, 320);
            addAlbums(albums, 7, 8);
            try {
                albums.executeBatch();
            } catch (BatchUpdateException error) {
                System.out.println(error.getNextException().getMessage());
            }
            query(connection, "SELECT count(*), count(DISTINCT title) FROM album");
        }
    }

    private static void addAlbums(PreparedStatement albums, int from, int to) throws SQLException {
        for (int i = from; i < to; i++) {
            albums.setInt(1, i);
            albums.setInt(2, i % 10 + 1);
            albums.addBatch();
        }
    }

    private static void resultSets() throws Exception {
        try (Connection connection = connect(1, "prepareThreshold=-1");
             Statement reader = connection.createStatement();
             Statement editor = connection.createStatement(
                 ResultSet.TYPE_SCROLL_INSENSITIVE, ResultSet.CONCUR_UPDATABLE)) {
            connection.setAutoCommit(false);
            System.out.println(connection.unwrap(PGConnection.class).getCopyAPI().copyIn(
                "COPY track FROM STDIN (FORMAT csv)", new StringReader("1,1\n2,1\n3,2\n")));

            // A suspended portal, with other statements between its fetches.
            reader.setFetchSize(7);
            ResultSet albums = reader.executeQuery("SELECT albumid FROM album");
            int seen = 0;
            while (albums.next()) {
                if (seen++ % 50 == 0) {
                    execute(connection, "INSERT INTO album VALUES (1000 + " + seen + ", 3)");
                }
            }
            System.out.println(seen);
            reader.setMaxRows(3);
            show("at most 3", reader.executeQuery("SELECT * FROM album ORDER BY 1 DESC"));

            ResultSet rows =
                editor.executeQuery("SELECT * FROM album WHERE albumid < 4 ORDER BY 1");
            rows.absolute(2);
            rows.updateString("title", "edited");
            rows.updateRow();
            rows.refreshRow();
            rows.next();
            rows.deleteRow();
            rows.moveToInsertRow();
            rows.updateInt("albumid", -1);
            rows.updateInt("artistid", 5);
            rows.insertRow();
            connection.commit();
            query(connection, "SELECT * FROM album WHERE albumid < 4 ORDER BY 1");
        }
    }

    /** The driver wraps each statement in a savepoint, and prepares it anew after DDL. */
    private static void autosave() throws SQLException {
        try (Connection connection = connect(2, "autosave=always&prepareThreshold=1");
             Connection other = connect(0, "");
             PreparedStatement insert =
                 connection.prepareStatement("INSERT INTO track VALUES (?, ?)");
             PreparedStatement select =
                 connection.prepareStatement("SELECT * FROM track ORDER BY 1")) {
            connection.setAutoCommit(false);
            for (int i : new int[] {4, 5, 4, 6, 7, 6, 8}) {
                insert.setInt(1, i);
                insert.setInt(2, i * 3);
                try {
                    insert.execute();
                } catch (SQLException error) {
                    System.out.println(i + ": " + error.getSQLState());
                }
            }
            show("before", select.executeQuery());
            connection.commit();
            execute(other, "ALTER TABLE track ADD seconds int DEFAULT 180");
            execute(connection, "DELETE FROM track WHERE trackid = 5");
            show("after", select.executeQuery());
            connection.commit();
        }
    }

    private static void metadata() throws SQLException {
        try (Connection connection = connect(1, "")) {
            DatabaseMetaData data = connection.getMetaData();
            show("schemas", data.getSchemas());
            String[] kinds = {"TABLE", "VIEW", "INDEX"};
            show("tables", data.getTables(null, null, "%", kinds));
            show("columns", data.getColumns(null, null, "album", "%"));
            show("primary key", data.getPrimaryKeys(null, null, "album"));
            show("imported keys", data.getImportedKeys(null, null, "album"));
            show("exported keys", data.getExportedKeys(null, null, "artist"));
            show("row identifier", data.getBestRowIdentifier(null, null, "album", 0, false));
            show("privileges", data.getTablePrivileges(null, null, "album"));
            show("indexes", data.getIndexInfo(null, null, "album", false, true));
        }
    }
}
