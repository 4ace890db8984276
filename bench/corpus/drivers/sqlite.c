#include "common.h"
#include "sqlite3.h"

/* SQLITE_OS_OTHER: a VFS with no files, clock or entropy. The database is in memory. */
static int v_open(sqlite3_vfs *v, const char *n, sqlite3_file *f, int fl, int *o) {
    return SQLITE_CANTOPEN;
}

static int v_path(sqlite3_vfs *v, const char *n, int len, char *out) {
    sqlite3_snprintf(len, out, "%s", n);
    return SQLITE_OK;
}

static int v_rand(sqlite3_vfs *v, int n, char *out) {
    memset(out, 7, n);
    return n;
}

static int v_time(sqlite3_vfs *v, double *t) {
    *t = 2451545.0;
    return SQLITE_OK;
}

static sqlite3_vfs vfs = {.iVersion = 1,
                          .szOsFile = sizeof(sqlite3_file),
                          .mxPathname = 256,
                          .zName = "none",
                          .xOpen = v_open,
                          .xFullPathname = v_path,
                          .xRandomness = v_rand,
                          .xCurrentTime = v_time};

int sqlite3_os_init(void) {
    return sqlite3_vfs_register(&vfs, 1);
}

int sqlite3_os_end(void) {
    return SQLITE_OK;
}

static sqlite3 *db;

static int row(void *u, int n, char **v, char **c) {
    for (int i = 0; i < n; i++)
        if (v[i])
            sum(v[i], strlen(v[i]));
    return 0;
}

static void q(const char *s) {
    char *e = 0;
    if (sqlite3_exec(db, s, row, 0, &e)) {
        printf("%s: %s\n", s, e);
        exit(1);
    }
}

int main(void) {
    enum { N = 60000 };

    char *text = (char *)make_text(1 << 18), buf[200];
    sqlite3_stmt *s;
    CHECK(!sqlite3_open(":memory:", &db));
    q("CREATE TABLE t(id INTEGER PRIMARY KEY, g INT, v INT, s TEXT); CREATE TABLE u(g INTEGER "
      "PRIMARY KEY, name TEXT); BEGIN");
    CHECK(!sqlite3_prepare_v2(db, "INSERT INTO t(g,v,s) VALUES(?,?,?)", -1, &s, 0));
    for (int i = 0; i < N; i++) {
        sqlite3_bind_int(s, 1, rnd() % 1000);
        sqlite3_bind_int(s, 2, rnd() % 1000000);
        sqlite3_bind_text(s, 3, text + rnd() % 200000, 20 + i % 30, SQLITE_STATIC);
        CHECK(sqlite3_step(s) == SQLITE_DONE);
        sqlite3_reset(s);
    }
    sqlite3_finalize(s);
    q("COMMIT; WITH RECURSIVE c(x) AS (SELECT 0 UNION ALL SELECT x+1 FROM c WHERE x<999) INSERT "
      "INTO u SELECT x, printf('g%05d',x*7919%1000) FROM c");
    q("CREATE INDEX tv ON t(v); CREATE INDEX ts ON t(s); CREATE INDEX tg ON t(g,v)");
    for (int i = 0; i < 8000; i++) {
        int v = rnd() % 1000000;
        snprintf(buf, sizeof buf, "SELECT count(*), max(s) FROM t WHERE v BETWEEN %d AND %d", v,
                 v + 100);
        q(buf);
    }
    q("SELECT name, count(*), sum(v), min(s) FROM t JOIN u USING(g) GROUP BY name ORDER BY 3 DESC, "
      "1");
    q("SELECT count(*) FROM t WHERE s LIKE '%ete%'; SELECT upper(s) FROM t ORDER BY length(s), v, "
      "id LIMIT 5000");
    q("SELECT sum(r*v) FROM (SELECT v, rank() OVER (PARTITION BY g ORDER BY v) r FROM t)");
    q("SELECT sum(json_extract(json_object('a',v,'b',s),'$.a')) FROM t");
    q("UPDATE t SET v=v*3%1000003 WHERE g%3=0; DELETE FROM t WHERE v%5=0; SELECT count(*), sum(v) "
      "FROM t; PRAGMA integrity_check");
    sqlite3_close(db);
    return done("sqlite");
}
