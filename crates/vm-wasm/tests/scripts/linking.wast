;; Calls between instances. Each has its own mark in a global and in its memory, so a caller that
;; came back with another instance's registers would read the wrong one.
(module $a
  (table (export "table") 3 funcref)
  (memory (export "memory") 1)
  (data (i32.const 0) "\01")
  (global (export "count") (mut i32) (i32.const 0))
  (global $mark (mut i32) (i32.const 10))
  (elem (i32.const 0) $ping $mark)
  (func $mark (export "mark") (result i32) (i32.add (global.get $mark) (i32.load (i32.const 0))))
  (func $ping (export "ping") (param i32) (result i32)
    (if (i32.eqz (local.get 0)) (then (return_call $mark)))
    (return_call_indirect (param i32) (result i32) (i32.sub (local.get 0) (i32.const 1)) (i32.const 2)))
  (func (export "ping_then_mark") (param i32) (result i32 i32) (call $ping (local.get 0)) (call $mark)))
(register "a" $a)

(module $b
  (import "a" "ping" (func $ping (param i32) (result i32)))
  (import "a" "table" (table 3 funcref))
  (memory 1)
  (data (i32.const 0) "\02")
  (global $mark (mut i32) (i32.const 20))
  (elem (i32.const 2) $pong)
  ;; This is translated before the tail call that it reaches is seen.
  (func (export "pong_then_mark") (param i32) (result i32 i32) (call $pong (local.get 0)) (call $mark))
  (func $mark (result i32) (i32.add (global.get $mark) (i32.load (i32.const 0))))
  (func $pong (param i32) (result i32)
    (if (i32.eqz (local.get 0)) (then (return_call $mark)))
    (return_call $ping (i32.sub (local.get 0) (i32.const 1)))))

(assert_return (invoke $a "ping_then_mark" (i32.const 1)) (i32.const 22) (i32.const 11))
(assert_return (invoke $b "pong_then_mark" (i32.const 1)) (i32.const 11) (i32.const 22))
;; More rounds than the stack has room for frames.
(assert_return (invoke $a "ping_then_mark" (i32.const 600001)) (i32.const 22) (i32.const 11))

;; No tail calls of its own, but callees that end in another instance.
(module
  (import "a" "ping" (func $ping (param i32) (result i32)))
  (import "a" "table" (table 3 funcref))
  (global $mark (mut i32) (i32.const 33))
  (func (export "run") (result i32 i32 i32 i32)
    (call $ping (i32.const 1)) (global.get $mark)
    (call_indirect (result i32) (i32.const 1)) (global.get $mark)))
(assert_return (invoke "run") (i32.const 22) (i32.const 33) (i32.const 11) (i32.const 33))

;; A tail call through a private table that holds an import.
(module
  (import "a" "mark" (func $mark (result i32)))
  (table funcref (elem $mark))
  (global $mark (mut i32) (i32.const 44))
  (func (export "run") (result i32 i32) (call $leave) (global.get $mark))
  (func $leave (result i32) (return_call_indirect (result i32) (i32.const 0))))
(assert_return (invoke "run") (i32.const 11) (i32.const 44))

;; One instance grows the memory under another, and two imports name one global.
(module $grower
  (import "a" "memory" (memory 1))
  (func (export "grow") (drop (memory.grow (i32.const 50)))))
(register "grower" $grower)
(module
  (import "grower" "grow" (func $grow))
  (import "a" "memory" (memory 1))
  (import "a" "count" (global $x (mut i32)))
  (import "a" "count" (global $y (mut i32)))
  (func (export "grow") (result i32 i32)
    (call $grow)
    (i32.store (i32.const 0) (i32.const 5))
    (memory.size) (i32.load (i32.const 0x320000)))
  (func (export "alias") (result i32)
    (global.set $x (i32.const 1))
    (global.set $y (i32.const 2))
    (global.get $x)))
(assert_return (invoke "grow") (i32.const 51) (i32.const 0))
(assert_return (invoke "alias") (i32.const 2))
(assert_return (invoke $a "mark") (i32.const 15))
(assert_return (get $a "count") (i32.const 2))

;; A function outlives the failure of its instance.
(assert_trap
  (module
    (import "a" "table" (table 3 funcref))
    (elem (i32.const 2) $left)
    (func $left (param i32) (result i32) (i32.const 99))
    (func $start (unreachable))
    (start $start))
  "unreachable")
(assert_return (invoke $a "ping" (i32.const 1)) (i32.const 99))

(assert_unlinkable (module (import "a" "absent" (func))) "unknown import")
(assert_unlinkable (module (import "a" "mark" (func))) "incompatible import type")
(assert_unlinkable (module (import "a" "memory" (memory 52))) "incompatible import type")
(assert_unlinkable (module (import "a" "table" (table 1 9 funcref))) "incompatible import type")
(assert_unlinkable (module (import "a" "count" (global i32))) "incompatible import type")
