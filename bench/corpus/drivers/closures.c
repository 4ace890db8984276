/* A query's expression, compiled to a tree of closures and evaluated for each row of a table. */
#include "common.h"

typedef struct Node Node;
typedef uint32_t Eval(const Node *, const uint32_t *row);

struct Node {
    Eval *eval;
    const Node *left, *right;
    uint32_t value;
};

#define EVAL(n) ((n)->eval(n, row))

static uint32_t constant(const Node *n, const uint32_t *row) { return n->value; }
static uint32_t column(const Node *n, const uint32_t *row) { return row[n->value]; }
static uint32_t add(const Node *n, const uint32_t *row) { return EVAL(n->left) + EVAL(n->right); }
static uint32_t mul(const Node *n, const uint32_t *row) { return EVAL(n->left) * EVAL(n->right); }
static uint32_t less(const Node *n, const uint32_t *row) { return EVAL(n->left) < EVAL(n->right); }

/* Reads prefix notation: a letter is a column, and a digit a constant. */
static const Node *parse(const char **text) {
    Node *n = calloc(1, sizeof(Node));
    char c = *(*text)++;
    CHECK(n);
    if (c >= 'a')
        n->eval = column, n->value = c - 'a';
    else if (c >= '0' && c <= '9')
        n->eval = constant, n->value = c - '0';
    else {
        n->eval = c == '+' ? add : c == '*' ? mul : less;
        n->left = parse(text);
        n->right = parse(text);
    }
    return n;
}

enum { ROWS = 1000, COLUMNS = 4, ROUNDS = 3000 };

int main(void) {
    static uint32_t table[ROWS][COLUMNS];
    const char *queries = "+*ab*c7" "*<a9+*bdc" "+*a3+*b5+*c2d" "<+*aa*bb*cd";
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
            table[i][j] = rnd() % 20;
    while (*queries) {
        const Node *query = parse(&queries);
        for (int round = 0; round < ROUNDS; round++) {
            uint32_t total = 0;
            for (int i = 0; i < ROWS; i++)
                total += query->eval(query, table[i]);
            sum_u64(total);
            table[round % ROWS][round % COLUMNS] = rnd() % 20;
        }
    }
    return done("closures");
}
