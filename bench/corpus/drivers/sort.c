/* One insertion sort for any collection, which it reaches only through `less` and `swap`. It keeps
 * two collections in order while a few of their keys change. */
#include "common.h"

typedef struct {
    int (*less)(const void *, int, int);
    void (*swap)(void *, int, int);
} Order;

typedef struct {
    uint32_t score, id;
} Player;

static int number_less(const void *p, int i, int j) {
    const uint32_t *v = p;
    return v[i] < v[j];
}

static void number_swap(void *p, int i, int j) {
    uint32_t *v = p, t = v[i];
    v[i] = v[j], v[j] = t;
}

static int player_less(const void *p, int i, int j) {
    const Player *v = p;
    return v[i].score > v[j].score;
}

static void player_swap(void *p, int i, int j) {
    Player *v = p, t = v[i];
    v[i] = v[j], v[j] = t;
}

/* It stands for a library's routine, which is compiled without sight of its callers. */
__attribute__((noinline)) void sort(void *items, int n, const Order *order) {
    for (int i = 1; i < n; i++)
        for (int j = i; j > 0 && order->less(items, j, j - 1); j--)
            order->swap(items, j, j - 1);
}

enum { ITEMS = 2000, ROUNDS = 12000 };

int main(void) {
    static const Order by_value = {number_less, number_swap}, by_score = {player_less, player_swap};
    static uint32_t numbers[ITEMS];
    static Player players[ITEMS];
    for (uint32_t i = 0; i < ITEMS; i++) {
        numbers[i] = rnd();
        players[i] = (Player){rnd(), i};
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (int change = 0; change < 2; change++) {
            uint32_t at = rnd() % ITEMS;
            numbers[at] = rnd();
            players[at].score = rnd();
        }
        sort(numbers, ITEMS, &by_value);
        sort(players, ITEMS, &by_score);
        sum_u64((uint64_t)numbers[ITEMS / 2] << 32 | players[round % ITEMS].id);
    }
    return done("sort");
}
