import scala.collection.immutable.TreeMap

/** Closures over Scala's immutable collections. */
object ScalaWords {
  def main(args: Array[String]): Unit = {
    val random = new java.util.Random(1)
    val words = List.fill(5000)(Integer.toString(random.nextInt(1500) * 7919, 36))
    Harness.serve(new java.util.function.LongSupplier {
      def getAsLong: Long = {
        val counts = words.foldLeft(Map.empty[String, Int])((map, word) => map.updated(word, map.getOrElse(word, 0) + 1))
        val byLength = TreeMap(words.groupBy(_.length).mapValues(_.distinct.size).toSeq: _*)
        val pairs = for (word <- words.toVector if word.head > '3'; n <- 1 to 3) yield word.length * n
        counts.toList.sortBy(-_._2).take(20).map(_._2).sum + byLength.values.sum + pairs.sum
      }
    })
  }
}
