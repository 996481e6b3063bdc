; A custom call that runs a whole program's entry, on one thread. The pointer after the results is
; the scratch memory.

@$SYMBOL..message = private constant [45 x i8] c"a kernel in LLVM IR failed, or lacks its CPU\00"

declare i32 @$SYMBOL.$ENTRY(ptr, ptr, ptr, ptr)
declare void @XlaCustomCallStatusSetFailure(ptr, ptr, $SIZE)

define void @$SYMBOL(ptr %out, ptr %in, ptr %status) {
  %last = getelementptr ptr, ptr %out, i32 $RESULTS
  %scratch = load ptr, ptr %last
  %code = call i32 @$SYMBOL.$ENTRY(ptr %in, ptr %out, ptr %scratch, ptr null)
  %ok = icmp eq i32 %code, 0
  br i1 %ok, label %done, label %failed
failed:
  call void @XlaCustomCallStatusSetFailure(ptr %status, ptr @$SYMBOL..message, $SIZE 44)
  br label %done
done:
  ret void
}
