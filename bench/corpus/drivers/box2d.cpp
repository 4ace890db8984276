#include "common.h"
#include <Box2D/Box2D.h>

int main() {
    b2World world(b2Vec2(0, -10));
    world.SetAllowSleeping(false);
    b2BodyDef place;
    b2EdgeShape floor;
    floor.Set(b2Vec2(-80, 0), b2Vec2(80, 0));
    world.CreateBody(&place)->CreateFixture(&floor, 0);

    // A pyramid of boxes and balls, which cannot turn: `sinf` differs between C libraries.
    b2PolygonShape box;
    box.SetAsBox(0.5f, 0.5f);
    b2CircleShape ball;
    ball.m_radius = 0.5f;
    place.type = b2_dynamicBody;
    place.fixedRotation = true;
    for (int row = 0; row < 30; row++)
        for (int column = row; column < 30; column++) {
            place.position.Set(1.125f * column - 0.5625f * row, 0.75f + 1.25f * row);
            world.CreateBody(&place)->CreateFixture(rnd() % 8 ? (b2Shape *)&box : &ball, 5);
        }

    for (int step = 0; step < 500; step++)
        world.Step(1.0f / 60, 8, 3);
    for (b2Body *body = world.GetBodyList(); body; body = body->GetNext())
        sum(&body->GetPosition(), sizeof(b2Vec2));
    return done("box2d");
}
