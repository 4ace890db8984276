// Each use of inline info, and then classes from `Rogues.java` that contradict it.

abstract class Sized { def size: Int }

trait Doubling { self: Sized =>
  final def doubled(extra: Long): Long = 2 * size + extra
}

trait Greeting {
  final def greeting(n: Int): Int = n + 1
}

sealed class Counter {
  def step(n: Int): Int = n + 2
}

class Box(val size: Int) extends Sized with Doubling with Greeting
class Bag(val size: Int) extends Sized with Doubling with Greeting

object Traits {
  @inline final def mixed(n: Int): Int = {
    var x = n
    x = x * 31 + (x >>> 3) ^ (x << 5) + (x % 7) - (x / 3) + (x & 0x5555) * (x | 9)
    x = x * 37 + (x >>> 5) ^ (x << 7) + (x % 11) - (x / 5) + (x & 0x3333) * (x | 5)
    x
  }

  @noinline final def apart(n: Int): Int = n + 3

  def repeat(times: Int, start: Int, f: Int => Int): Int = {
    var x = start
    var i = 0
    while (i < times) {
      x = f(x) + (x >>> 3) - (i % 3) + (x & 7) * (i | 1)
      i += 1
    }
    x
  }

  def work(d: Doubling, g: Greeting, c: Counter, n: Int): Long =
    d.doubled(n) + g.greeting(n) + c.step(n) + mixed(n) + apart(n) + repeat(3, n, _ + n)

  def run(g: Greeting, c: Counter): Long = {
    val all = Array[Doubling](new Box(1), new Bag(2))
    var (sum, i) = (0L, 0)
    while (i < 5000) {
      sum += work(all(i & 1), g, c, i)
      i += 1
    }
    sum
  }

  def main(args: Array[String]): Unit = {
    println(run(new Box(3), new Counter))
    println(run(Rogues.greeting(), new Counter))
    println(run(new Bag(4), Rogues.counter()))
  }
}
