/* Objects of three classes, each with a table of methods, as a C++ compiler would lay them out. */
#include "common.h"

typedef struct Shape Shape;

typedef struct {
    uint32_t (*area)(const Shape *);
    uint32_t (*width)(const Shape *);
    void (*move)(Shape *, uint32_t);
} Class;

struct Shape {
    const Class *class;
    uint32_t x, a, b;
};

static uint32_t square_area(const Shape *s) { return s->a * s->a; }
static uint32_t box_area(const Shape *s) { return s->a * s->b; }
static uint32_t disc_area(const Shape *s) { return s->a * s->a * 201 >> 6; }
static uint32_t side_width(const Shape *s) { return s->a; }
static uint32_t disc_width(const Shape *s) { return 2 * s->a; }
static void slide(Shape *s, uint32_t by) { s->x += by; }
static void roll(Shape *s, uint32_t by) { s->x += by * s->a; }

static const Class classes[] = {
    {square_area, side_width, slide},
    {box_area, side_width, slide},
    {disc_area, disc_width, roll},
};

enum { SHAPES = 1024, ROUNDS = 40000 };

int main(void) {
    static Shape *scene[SHAPES];
    /* Like things stand together, in groups of 8 to 39. */
    for (int i = 0; i < SHAPES;) {
        const Class *class = &classes[rnd() % 3];
        for (int n = 8 + rnd() % 32; n && i < SHAPES; n--, i++) {
            CHECK(scene[i] = malloc(sizeof(Shape)));
            *scene[i] = (Shape){class, 0, 1 + i % 50, 1 + rnd() % 50};
        }
    }
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint32_t area = 0, extent = 0;
        for (int i = 0; i < SHAPES; i++) {
            Shape *s = scene[i];
            s->class->move(s, round);
            area += s->class->area(s);
            extent += s->x + s->class->width(s);
        }
        sum_u64((uint64_t)area << 32 | extent);
    }
    return done("shapes");
}
