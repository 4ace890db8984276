import scala.collection.mutable

/** Scala's collections, traits, closures and pattern matching. */
object ScalaCollections {
  sealed trait Term
  case class Num(value: Int) extends Term
  case class Add(left: Term, right: Term) extends Term
  object Suit extends Enumeration { val Clubs, Hearts = Value }
  trait Greets { def name: String; lazy val greeting = s"hello, $name" }

  def evaluate(term: Term): Int = term match {
    case Num(value) => value
    case Add(left, right) => evaluate(left) + evaluate(right)
  }

  def firstOver(numbers: Seq[Int], limit: Int): Int = {
    numbers.foreach(n => if (n > limit) return n)
    -1
  }

  def main(args: Array[String]): Unit = {
    val numbers = (1 to 300).map(n => n * 7919 % 1009).toList
    println(numbers.filter(_ % 2 == 0).sorted.take(10))
    println(numbers.groupBy(_ % 5).mapValues(_.sum).toSeq.sortBy(_._1))
    println(numbers.toVector.updated(3, 0).sliding(2).map(_.product).max)
    println(numbers.toSet.map((n: Int) => n % 13))
    println(numbers.toArray.zipWithIndex.collect { case (n, i) if i % 60 == 0 => n.toDouble }.mkString("|"))
    val counts = mutable.HashMap[String, Int]().withDefaultValue(0)
    for (word <- "a b c a b a".split(" "); n <- 1 to 50) counts(word) += n
    println(scala.collection.immutable.TreeMap(counts.toSeq: _*))
    println(mutable.ArrayBuffer(numbers: _*).reverse.foldLeft(BigInt(1))(_ * 3 + _) % 1000003)
    lazy val fibonacci: Stream[Long] = 0L #:: 1L #:: fibonacci.zip(fibonacci.tail).map(p => p._1 + p._2)
    println(fibonacci(80))
    val term = numbers.take(40).map(Num(_): Term).reduce(Add)
    println((evaluate(term), term.hashCode, Add(Num(1), Num(2)), (900 to 1010 by 5).map(firstOver(numbers, _)).sum))
    println(Suit.values)
    println(new Greets { def name = "traits" }.greeting + scala.util.Try(1 / args.length) + f" ${2.0 / 3}%.3f")
  }
}
