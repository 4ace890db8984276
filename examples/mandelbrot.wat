;; Draws the Mandelbrot set on standard output.
;;
;;     inlay run examples/mandelbrot.wat
;;     inlay run examples/mandelbrot.wat --invoke steps -0.75 0.1
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)

  ;; One buffer for `fd_write`: 73 bytes at address 64. Then the shades, lightest first.
  (data (i32.const 0) "\40\00\00\00\49\00\00\00")
  (data (i32.const 16) "    ..,,::--==++**#@")

  ;; How many steps the point takes to escape, up to 1000.
  (func $steps (export "steps") (param $re f64) (param $im f64) (result i32)
    (local $x f64) (local $y f64) (local $xx f64) (local $yy f64) (local $n i32)
    (loop $step
      (local.set $y
        (f64.add (f64.mul (f64.add (local.get $x) (local.get $x)) (local.get $y)) (local.get $im)))
      (local.set $x (f64.add (f64.sub (local.get $xx) (local.get $yy)) (local.get $re)))
      (local.set $xx (f64.mul (local.get $x) (local.get $x)))
      (local.set $yy (f64.mul (local.get $y) (local.get $y)))
      (local.set $n (i32.add (local.get $n) (i32.const 1)))
      (br_if $step
        (i32.and
          (f64.le (f64.add (local.get $xx) (local.get $yy)) (f64.const 4))
          (i32.lt_u (local.get $n) (i32.const 1000)))))
    (local.get $n))

  (func $shade (param $steps i32) (result i32)
    (i32.load8_u offset=16
      (if (result i32) (i32.lt_u (local.get $steps) (i32.const 18))
        (then (local.get $steps))
        (else (i32.add (i32.const 18) (i32.eq (local.get $steps) (i32.const 1000)))))))

  (func (export "_start")
    (local $row i32) (local $column i32)
    (local.set $row (i32.const -11))
    (loop $rows
      (local.set $column (i32.const 0))
      (loop $columns
        (i32.store8 offset=64 (local.get $column)
          (call $shade
            (call $steps
              (f64.sub (f64.div (f64.convert_i32_s (local.get $column)) (f64.const 25)) (f64.const 2.1))
              (f64.div (f64.convert_i32_s (local.get $row)) (f64.const 10.5)))))
        (local.set $column (i32.add (local.get $column) (i32.const 1)))
        (br_if $columns (i32.lt_u (local.get $column) (i32.const 72))))
      (i32.store8 offset=64 (local.get $column) (i32.const 10))
      (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
      (local.set $row (i32.add (local.get $row) (i32.const 1)))
      (br_if $rows (i32.le_s (local.get $row) (i32.const 11))))))
